// Package poolfile reads, checks and writes the file that describes a pool.
package poolfile

import (
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/remote"
)

// A File is a pool with the Secrets that it names.
type File struct {
	// Pool has its defaults and is valid.
	Pool *berth.Pool
}

// Load reads a pool file, and the file of Secrets that it may name.
func Load(path string) (*File, error) { return nil, errors.ErrUnsupported }

// Parse is Load for a file that is already read. Relative paths start at name's folder.
func Parse(name string, data []byte) (*File, error) { return nil, errors.ErrUnsupported }

// Target says how to log in to a machine, which may be one that is no longer in the file.
func (f *File) Target(m berth.Machine) (remote.Target, error) {
	return remote.Target{}, errors.ErrUnsupported
}

// PKI returns the user's own CAs and service account key, by their paths under /etc/kubernetes/pki.
func (f *File) PKI() map[string][]byte { return nil }

// Marshal writes a pool and its Secrets as YAML documents.
func Marshal(pool *berth.Pool, secrets ...*corev1.Secret) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

// APIPort returns the port on which each API server listens.
func APIPort(spec *berth.PoolSpec) int {
	if port, err := strconv.Atoi(spec.KubeAPIServer["secure-port"]); err == nil {
		return port
	}
	return 6443
}
