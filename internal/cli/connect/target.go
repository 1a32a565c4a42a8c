// Package connect turns kubectl's flags, or a pod's service account, into a connection to a cluster.
package connect

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/berth-dev/berth/internal/quota/inspect"
)

// A Target is the cluster and namespace that kubectl's flags choose.
type Target struct {
	Flags         *genericclioptions.ConfigFlags
	allNamespaces bool
}

// NewTarget adds kubectl's flags to a command, with their completions.
func NewTarget(cmd *cobra.Command) *Target {
	t := &Target{Flags: genericclioptions.NewConfigFlags(true)}
	AddKubectlFlags(cmd, t.Flags)
	namespaces := t.Complete(func(ctx context.Context, cluster *inspect.Cluster, _ string) ([]string, error) {
		return cluster.NamespaceNames(ctx)
	})
	contexts := func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := t.Flags.ToRawKubeConfigLoader().RawConfig() // without one there is nothing to offer
		return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", namespaces))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", contexts))
	return t
}

// OfferAllNamespaces adds the flag -A.
func (t *Target) OfferAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&t.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

// Connect makes no request. The namespace is empty if all were asked for.
func (t *Target) Connect() (cluster *inspect.Cluster, namespace string, err error) {
	config, err := RESTConfig(t.Flags)
	if err != nil {
		return nil, "", err
	}
	if !t.allNamespaces {
		namespace, _, err = t.Flags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return nil, "", err
		}
	}
	cluster, err = inspect.Connect(config)
	return cluster, namespace, err
}

// ConnectToNamespace is Connect for a command that is about the namespace. It fails if that is known not to exist.
func (t *Target) ConnectToNamespace(ctx context.Context) (cluster *inspect.Cluster, namespace string, err error) {
	cluster, namespace, err = t.Connect()
	if err == nil && namespace != "" {
		err = cluster.CheckNamespace(ctx, namespace)
	}
	return cluster, namespace, err
}

// A NameLister lists the names that an argument or a flag can take.
type NameLister func(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]string, error)

// Complete offers names from the cluster to the shell.
func (t *Target) Complete(list NameLister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		cluster, namespace, err := t.Connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names, err := list(cmd.Context(), cluster, namespace)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return matching(names, typed)
	}
}

func matching(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}
