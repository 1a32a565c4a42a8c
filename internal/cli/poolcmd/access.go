package poolcmd

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/rollout"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// poolAccess has the flags of a command that logs in to a pool's hosts.
type poolAccess struct {
	self, path string
	ssh        remote.Options
}

func newPoolAccess(cmd *cobra.Command, self string) *poolAccess {
	a, flags := &poolAccess{self: self}, cmd.Flags()
	flags.StringVarP(&a.path, "file", "f", poolfile.DefaultPath, `the pool file, or "-" for standard input`)
	flags.StringVar(&a.ssh.ConfigFile, "ssh-config", "", "a file to read in place of ~/.ssh/config")
	flags.BoolVar(&a.ssh.AcceptNewHostKeys, "accept-new-host-keys", false,
		"trust hosts whose keys are not on record, and record them; a changed key is still refused")
	cmd.Args, cmd.ValidArgsFunction = noPoolArgs, cobra.NoFileCompletions
	return a
}

func (a *poolAccess) with(cmd *cobra.Command, work func(*pool.Pool, *poolfile.File, *prompt.Console) error) error {
	file, err := loadPool(cmd, a.self, a.path)
	if err != nil {
		return err
	}
	return a.withFile(file, prompt.For(cmd), work)
}

func (a *poolAccess) withFile(file *poolfile.File, console *prompt.Console,
	work func(*pool.Pool, *poolfile.File, *prompt.Console) error) error {
	// The libraries would log, into the live lines, the failures that a step expects and tries again.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	if console.Attended() {
		a.ssh.Prompter = console
	}
	client, err := remote.NewClient(a.ssh)
	if err != nil {
		return err
	}
	defer client.Close()
	return work(pool.New(file, client, poolController{console}), file, console)
}

// flags are those with which another command reaches the same pool.
func (a *poolAccess) flags() (text string) {
	if a.path != poolfile.DefaultPath {
		text += " -f " + a.path
	}
	if a.ssh.ConfigFile != "" {
		text += " --ssh-config " + a.ssh.ConfigFile
	}
	return text
}

func (a *poolAccess) kubeconfigHint() string {
	return fmt.Sprintf("  (umask 077; %s pool kubeconfig%s > kubeconfig)", a.self, a.flags())
}

// poolController installs Berth on a pool's cluster as `berth install` does.
type poolController struct{ console *prompt.Console }

func (poolController) Installed(ctx context.Context, config *rest.Config) (image, clientName string, _ error) {
	cluster, err := connection.New(config, io.Discard)
	if err != nil {
		return "", "", err
	}
	return lookup.InstalledImage(ctx, cluster.Kube)
}

func (c poolController) Install(ctx context.Context, config *rest.Config, image string, client *pool.WebhookClient) error {
	cluster, err := connection.New(config, c)
	if err != nil {
		return err
	}
	options := rollout.Options{Image: image}
	if client != nil {
		options.Network = rollout.NetworkOptions{ClientCA: &client.CA, ClientName: &client.Name}
	}
	return rollout.Run(ctx, cluster, options)
}

func (c poolController) AwaitLeader(ctx context.Context, config *rest.Config) error {
	cluster, err := connection.New(config, c)
	if err != nil {
		return err
	}
	return rollout.AwaitLeader(ctx, cluster)
}

// Write takes the installer's lines, which come whole.
func (c poolController) Write(line []byte) (int, error) {
	c.console.Say("    " + strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}
