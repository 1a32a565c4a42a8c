package installcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/install/connection"
)

// An admin has the flags of a command that works on the whole cluster.
type admin struct {
	flags   *genericclioptions.ConfigFlags
	timeout time.Duration
}

func newAdmin(cmd *cobra.Command, timeout time.Duration) *admin {
	a := &admin{flags: genericclioptions.NewConfigFlags(true)}
	a.flags.Namespace = nil
	connect.AddKubectlFlags(cmd, a.flags)
	cmd.Flags().DurationVar(&a.timeout, "timeout", timeout, "how long to wait in all")
	cmd.Args, cmd.ValidArgsFunction = usage.NoArgs, cobra.NoFileCompletions
	return a
}

func (a *admin) with(cmd *cobra.Command, work func(context.Context, *connection.Conn) error) error {
	if a.timeout <= 0 {
		return fmt.Errorf("--timeout is %s; it must be more than zero", a.timeout)
	}
	cluster, err := administer(cmd, a.flags)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(cmd.Context(), a.timeout, fmt.Errorf("gave up after %s", a.timeout))
	defer cancel()
	err = work(ctx, cluster)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "is forbidden: User ") {
		return fmt.Errorf("this takes a cluster administrator: %w", err)
	}
	return err
}

func administer(cmd *cobra.Command, flags *genericclioptions.ConfigFlags) (*connection.Conn, error) {
	config, err := connect.RESTConfig(flags)
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NewWarningWriter(cmd.ErrOrStderr(), rest.WarningWriterOptions{Deduplicate: true})
	return connection.New(config, cmd.OutOrStdout())
}
