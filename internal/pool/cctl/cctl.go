// Package cctl turns the state file of Platform9's cctl into a pool and its Secrets.
//
// It reads schema versions 0, 1 and 2. A setting is either carried over or named in a Note, and no Note
// or error holds the value of a Secret or of a flag.
// The pool is not validated here: the caller writes it as a pool file, and loads that.
package cctl

import (
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A Result is what became of a state file.
type Result struct {
	Pool *berth.Pool
	// Secrets are those that the pool names.
	Secrets []*corev1.Secret
	// Dropped is what the pool does not have.
	Dropped []Note
	// Check is what the pool has, but may not work as it did.
	Check []Note
}

// A Note says something about one part of a state file.
type Note struct{ Subject, Reason string }

func (n Note) String() string { return n.Subject + ": " + n.Reason }

// Import reads a state file. The name is for messages, and now decides which CAs have expired.
func Import(name string, from io.Reader, now time.Time) (*Result, error) {
	s, unknown, err := readState(from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	im := &importer{state: s, now: now}
	im.Pool = &berth.Pool{TypeMeta: metav1.TypeMeta{APIVersion: berth.SchemeGroupVersion.String(), Kind: "Pool"}}
	if err := im.run(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	im.Dropped = append(im.Dropped, unknown...)
	return &im.Result, nil
}

// An importer fills in a Result.
type importer struct {
	Result
	state *state
	now   time.Time
	// secrets has the state's Secrets by name, and named has those to which something refers.
	secrets map[string]*corev1.Secret
	named   map[string]bool
}

func (im *importer) run() error {
	c, err := im.chooseCluster()
	if err != nil {
		return err
	}
	if err := im.indexSecrets(); err != nil {
		return err
	}
	spec := &c.Spec.ProviderConfig.Value
	spec.Default()
	im.Pool.Name = c.Metadata.Name
	im.carryNetwork(c.Spec.ClusterNetwork)
	im.carryVirtualIP(spec.VIPConfiguration)
	if err := im.carryMachines(); err != nil {
		return err
	}
	if err := im.carrySettings(spec.ClusterConfig); err != nil {
		return err
	}
	im.carryCertificates(spec)
	im.dropOtherSecrets(spec)
	return nil
}

func (im *importer) drop(subject, format string, args ...any) {
	im.Dropped = append(im.Dropped, Note{subject, fmt.Sprintf(format, args...)})
}

func (im *importer) check(subject, format string, args ...any) {
	im.Check = append(im.Check, Note{subject, fmt.Sprintf(format, args...)})
}
