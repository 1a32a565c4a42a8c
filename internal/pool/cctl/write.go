package cctl

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// Write creates a pool file and, beside it, the file of Secrets that it names, which only the owner may
// read. It replaces no file, and after an error neither file is left. secretsPath is empty if the pool
// has no Secrets.
func (r *Result) Write(path string) (secretsPath string, err error) {
	pool := r.Pool.DeepCopy()
	var secrets []byte
	if len(r.Secrets) > 0 {
		secretsPath = strings.TrimSuffix(path, filepath.Ext(path)) + "-secrets.yaml"
		pool.Spec.SecretsFile = filepath.Base(secretsPath)
		if secrets, err = poolfile.Marshal(nil, r.Secrets...); err != nil {
			return "", err
		}
	}
	text, err := poolfile.Marshal(pool)
	if err != nil {
		return "", err
	}
	// The pool file goes first, so that no key is written in vain.
	if err := poolfile.Create(path, text, 0o644); err != nil || secretsPath == "" {
		return "", err
	}
	if err := poolfile.Create(secretsPath, secrets, 0o600); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return secretsPath, nil
}
