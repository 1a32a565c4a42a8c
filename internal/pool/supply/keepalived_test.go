package supply

import (
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func TestKeepalivedImage(t *testing.T) {
	for _, c := range []struct{ image, version, want string }{
		{"", "2.3.3", ""},
		{"keepalived", "", "keepalived:latest"},
		{"registry.example:5000/keepalived", "2.3.3", "registry.example:5000/keepalived:2.3.3"},
		{"team/keepalived:2.0", "2.3.3", "team/keepalived:2.0"},
		{"keepalived@sha256:00", "2.3.3", "keepalived@sha256:00"},
	} {
		spec := &berth.PoolSpec{Keepalived: berth.Keepalived{Image: c.image}, Versions: berth.Versions{Keepalived: c.version}}
		equal(t, c.image, KeepalivedImage(spec), c.want)
	}
}
