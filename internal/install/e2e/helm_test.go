package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const chart = "../../../charts/berth"

// documents returns those of a stream in one spelling and order, without the ones that have any of some words.
func (w *world) documents(stream string, without ...string) (documents []string) {
	for document := range strings.SplitSeq(stream, "\n---\n") {
		data, err := yaml.YAMLToJSON([]byte(document))
		w.Must(err)
		if text := string(data); text != "null" && !slices.ContainsFunc(without, func(word string) bool { return strings.Contains(text, word) }) {
			documents = append(documents, text)
		}
	}
	slices.Sort(documents)
	return documents
}

func TestHelmAndPrintedManifest(t *testing.T) {
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on the PATH; .ci/run installs it")
	}
	t.Parallel()
	w := newWorldWith(t, "", controller.Timers{WriteTimeout: shortWriteTimeout, DrainTime: shortDrainTime})
	w.run("helm", "package", chart, "--version=1.0.0", "--app-version=v1.0.0", "--destination", w.dir)
	packaged := filepath.Join(w.dir, "berth-1.0.0.tgz")
	release := func(verb string, args ...string) []string {
		return append([]string{verb, "berth", packaged, "--namespace", install.Namespace, "--set=image=" + berth}, args...)
	}

	w.run("helm", "lint", "--strict", packaged, "--namespace", install.Namespace, "--set=image="+berth, "--kube-version=1.34.0")
	authority, err := os.ReadFile(w.WebhookClientCA())
	w.Must(err)
	for values, flags := range map[string]string{
		"gating=webhook,imagePullSecrets[0].name=pull,monitoring=true": "--gating=webhook --image-pull-secret=pull --monitoring",
		"agent.enabled=true":                "--agent",
		"hostNetwork=true,metricsPort=9090": "--host-network --metrics-port=9090",
		"webhookPort=4443,webhookClient.name=kube:api,webhookClient.ca=" + string(authority):   "--webhook-port=4443 --webhook-client-name=kube:api --webhook-client-ca=" + w.WebhookClientCA(),
		"agent.enabled=true,imagePullSecrets[0].name=pull,agent.kubeletDir=" + otherKubeletDir: "--agent --image-pull-secret=pull --agent-kubelet-dir=" + otherKubeletDir,
	} {
		if diff := cmp.Diff(
			w.documents(w.run(berth, append([]string{"install", "-o", "yaml", "--image", berth}, strings.Fields(flags)...)...), `"kind":"Namespace"`),
			w.documents(w.run("helm", release("template", "--include-crds", "--no-hooks", "--kube-version=1.34.0", "--set=aaq.create=false,"+values)...)),
		); diff != "" {
			t.Errorf("the chart differs from berth install %s:\n%s", flags, diff)
		}
	}
	w.Must(verify.Contains(w.fails("helm", release("template", "--kube-version=1.34.0", "--set=agent.kubeletDir=/var/../kubelet")...), "kubeletDir"))
	w.Must(verify.Contains(w.fails("helm", "install", "berth", packaged, "--dry-run=server", "--set=image="+berth), "--namespace berth-system"))
	w.Must(verify.Contains(w.fails("helm", release("install", "--dry-run=server", "--set=image=")...), "go run ./tools/image"))
	w.Must(verify.Contains(w.fails("helm", release("install", "--dry-run=server", "--set=gating=both")...), "gating"))
	w.Must(verify.Contains(w.fails("helm", release("template", "--kube-version=1.34.0", "--set=gating=policy")...), "needs Kubernetes 1.36"))
	w.Must(verify.Contains(w.run("helm", release("template", "--kube-version=1.34.0", "--set=gating=null,aaq=null,agent=null")...), `"--gating="`, "name: aaq\nspec: {}"))

	w.run("helm", release("install", "--create-namespace", "--wait", "--set=webhookPort=9443")...)
	w.healthy()
	w.readsConfigMaps(false)
	w.remove(theService()) // Helm must still own the one that is put back
	w.healthy()
	quota := w.team("team", 0)
	waiting := w.waits(w.pod("team", "waiting"))
	w.Must(verify.Contains(w.fails(berth, "install", "--image", berth), "use helm upgrade"))
	w.Must(verify.Contains(w.fails(berth, "uninstall"), "use helm uninstall"))
	w.countConfigMaps()
	w.run("helm", release("upgrade", "--wait", "--set=aaq.spec.imagePullPolicy=Never")...)
	w.readsConfigMaps(true)
	w.Eventually(func() error {
		return verify.Equal("pull policy", w.deployment().Spec.Template.Spec.Containers[0].ImagePullPolicy, "Never")
	})
	w.run("helm", release("upgrade", "--wait", "--reuse-values", "--set=image="+nextBerth)...)
	w.statusHas("v1.1.0")
	w.Must(verify.Equal("port after upgrades", portOf(w.replicas()[0], "webhooks"), 9443))
	w.Must(verify.Equal("gated after upgrades", w.gated(waiting), true))

	w.run("helm", "uninstall", "berth", "--namespace", install.Namespace, "--wait")
	w.Must(verify.Equal("gated after uninstall", w.gated(waiting) || w.gated(w.pod("team", "later")), false))
	w.Must(verify.Contains(w.run(berth, "check"), "Berth is not installed."))
	w.nothingIsLeft()

	// The quota has stayed, and holds again under the printed manifest.
	manifest := filepath.Join(w.dir, "berth.yaml")
	w.Must(os.WriteFile(manifest, []byte(w.run(berth, "install", "-o", "yaml", "--image", berth, "--agent")), 0o600))
	w.run("kubectl", "apply", "--server-side", "-f", manifest, "-f", "../../../examples/aaq.yaml")
	w.replicasHave(func(pod corev1.PodSpec) error { return verify.Contains(pod.Tolerations, "control-plane") })
	w.waits(w.pod("team", "again"))
	w.uses(quota, 2)

	w.leaveDevice()
	w.run(berth, "install", "--agent=false")
	w.agentIsGone()
	w.Must(verify.Equal("reports", w.run("kubectl", "get", "devicereports", "-o", "name"), ""))

	// An installation of a release without the agent lacks its CRDs, and is healthy.
	w.run("kubectl", "delete", "crd", "devicerules.berth.dev", "devicereports.berth.dev")
	w.Must(verify.Contains(w.run(berth, "check"), "which releasing pods does not need", "Berth is healthy."))
}
