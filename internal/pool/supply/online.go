package supply

import (
	"errors"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Online supplies hosts from upstream's downloads.
func Online(*berth.PoolSpec) (Source, error) { return nil, errors.ErrUnsupported }
