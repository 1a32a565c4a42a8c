// Command kubenames records the flags, feature gates, admission plugins and controllers of the Kubernetes in go.mod,
// by asking its servers. It keeps what the table has of other versions.
package main

//go:generate go run -ldflags=-w . ../../internal/pool/poolfile/kubenames/names.txt

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	_ "k8s.io/component-base/logs/json/register" // adds flags, as in each server's main
	"k8s.io/component-base/version"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/kubeapiserver/options"

	"github.com/berth-dev/berth/internal/pool/poolfile/kubenames"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: kubenames FILE")
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	table, err := kubenames.Parse(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	record(table, version.DefaultKubeBinaryVersion)
	return os.WriteFile(args[0], []byte(table.String()), 0o644)
}

func record(table *kubenames.Table, minor string) {
	table.Clear(minor)
	for _, server := range []*cobra.Command{
		apiserver.NewAPIServerCommand(), controllermanager.NewControllerManagerCommand(), scheduler.NewSchedulerCommand(),
	} {
		// The server's main does both of these.
		server.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
		flags := server.Flags()
		logs.AddFlags(flags)
		flags.VisitAll(func(flag *pflag.Flag) { table.Put(kubenames.Set(server.Name()), flag.Name, minor, flag.Value.Type()) })
	}
	for name, gate := range feature.DefaultMutableFeatureGate.GetAll() {
		cell := kubenames.Present
		if gate.LockToDefault {
			cell = strconv.FormatBool(gate.Default)
		}
		table.Put(kubenames.FeatureGates, string(name), minor, cell)
	}
	for _, name := range options.AllOrderedPlugins {
		table.Put(kubenames.AdmissionPlugins, name, minor, kubenames.Present)
	}
	for _, name := range controllermanager.KnownControllers() {
		table.Put(kubenames.Controllers, name, minor, kubenames.Present)
	}
	for alias := range controllermanager.ControllerAliases() {
		table.Put(kubenames.Controllers, alias, minor, kubenames.Present)
	}
}
