//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var errNotLinux = errors.New("only a Linux machine can offer its devices")

func newAgent(string) *cobra.Command {
	return &cobra.Command{Use: "agent", Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error { return errNotLinux }}
}

func surveyor(string, []*berth.DeviceRule) (func() preview, error) { return nil, errNotLinux }
