//go:build !linux

package devicecmd

import (
	"errors"

	"github.com/spf13/cobra"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

var errNotLinux = errors.New("only a Linux machine can offer its devices")

// NewAgent returns the command agent. On this system it only fails.
func NewAgent(string) *cobra.Command {
	return &cobra.Command{Use: "agent", Hidden: true, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return errNotLinux }}
}

func surveyor(string, []*berth.DeviceRule) (func() preview, error) { return nil, errNotLinux }
