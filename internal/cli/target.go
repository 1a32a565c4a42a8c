package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/berth-dev/berth/internal/quota/inspect"
)

// A target is the cluster and namespace that kubectl's flags choose.
type target struct {
	flags         *genericclioptions.ConfigFlags
	allNamespaces bool
}

func newTarget(cmd *cobra.Command) *target {
	t := &target{flags: genericclioptions.NewConfigFlags(true)}
	addKubectlFlags(cmd, t.flags)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", t.complete(func(ctx context.Context, cluster *inspect.Cluster, _ string) ([]string, error) {
		return cluster.NamespaceNames(ctx)
	})))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := t.flags.ToRawKubeConfigLoader().RawConfig() // without one there is nothing to offer
		return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	}))
	return t
}

func (t *target) offerAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&t.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

// connect returns an empty namespace for all.
func (t *target) connect() (cluster *inspect.Cluster, namespace string, err error) {
	config, err := restConfig(t.flags)
	if err != nil {
		return nil, "", err
	}
	if !t.allNamespaces {
		if namespace, _, err = t.flags.ToRawKubeConfigLoader().Namespace(); err != nil {
			return nil, "", err
		}
	}
	cluster, err = inspect.Connect(config)
	return cluster, namespace, err
}

func where(namespace string) string {
	if namespace == "" {
		return "any namespace"
	}
	return "namespace " + namespace
}

// complete offers names from the cluster to the shell.
func (t *target) complete(list func(ctx context.Context, cluster *inspect.Cluster, namespace string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		cluster, namespace, err := t.connect()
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
