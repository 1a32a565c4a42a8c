package supply

import (
	"errors"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// OpenBundle supplies hosts from a bundle.
func OpenBundle(string, *berth.PoolSpec) (Source, error) { return nil, errors.ErrUnsupported }
