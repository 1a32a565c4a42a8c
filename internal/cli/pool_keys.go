package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

type sealFlags struct{}

func newSealFlags(*cobra.Command) *sealFlags { return &sealFlags{} }

func (s *sealFlags) check(*poolfile.File) error { return nil }

func (s *sealFlags) seal(*poolfile.File, *console) (backup.Seal, error) {
	return backup.Seal{}, errors.ErrUnsupported
}

type keyFlags struct{}

func newKeyFlags(*cobra.Command) *keyFlags { return &keyFlags{} }

func (k *keyFlags) keys(*console) (backup.Keys, error) { return backup.Keys{}, errors.ErrUnsupported }
