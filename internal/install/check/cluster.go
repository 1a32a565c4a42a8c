package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	semver "k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/install/takeover"
)

// The releases of Kubernetes that Berth is made for.
var oldest, newest = semver.MajorMinor(1, 34), semver.MajorMinor(1, 37)

// KubernetesVersion checks that the cluster answers, and runs a release that Berth supports.
func KubernetesVersion(c *connection.Conn) Finding {
	const name = "kubernetes"
	info, err := c.Kube.Discovery().ServerVersion()
	if err != nil {
		return finding(name, "", fmt.Errorf("cannot ask the cluster for its version: %w", err))
	}
	release := info.GitVersion
	if info.EmulationMinor != "" && info.EmulationMinor != strings.TrimSuffix(info.Minor, "+") {
		release = "v" + info.EmulationMajor + "." + info.EmulationMinor
	}
	parsed, err := semver.ParseMajorMinor(release)
	if err != nil {
		return finding(name, "", err)
	}
	gating, err := install.ChooseGating(install.GatingAuto, c.Client.RESTMapper())
	switch {
	case parsed.LessThan(oldest):
		err = fmt.Errorf("the cluster runs Kubernetes %s, and Berth needs %s or later", release, oldest)
	case err == nil && parsed.GreaterThan(newest):
		_, err = warn("%s is later than %s, the last release that this Berth was tested with", release, newest)
	}
	return finding(name, fmt.Sprintf("%s, where the default gating is by %s", release, gating), err)
}

func (c checker) checkNodes(ctx context.Context) (string, error) {
	var nodes corev1.NodeList
	if err := c.Client.List(ctx, &nodes); err != nil {
		return "", err
	}
	open := slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool {
		return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.Effect != corev1.TaintEffectPreferNoSchedule
		})
	})
	switch len(open) {
	case 0:
		return warn("every node is tainted or cordoned, so the controller needs spec.infra.tolerations in the AAQ object")
	case 1:
		return warn("one node is without a taint, so both replicas may share it")
	}
	return fmt.Sprintf("%d can take the controller", len(open)), nil
}

func (c checker) checkAAQ(ctx context.Context, installed bool) (string, error) {
	in, err := takeover.Detect(ctx, c.Client)
	if err != nil || len(in.Remains()) == 0 {
		return "not installed", err
	}
	if err := in.CheckUnmanaged(); err != nil {
		return "", err
	}
	err = fmt.Errorf("found %s; take over with: berth install --replace-aaq", strings.Join(in.Remains(), ", "))
	if !installed {
		err = warning{err}
	}
	return "", err
}

func (c checker) checkRights(ctx context.Context) (string, error) {
	everything := authorizationv1.ResourceAttributes{Verb: rbacv1.VerbAll, Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}
	allowed, err := lookup.CanI(ctx, c.Client, everything)
	if err == nil && !allowed {
		return warn("you are not a cluster administrator, and installing creates CRDs and cluster roles")
	}
	return "you are a cluster administrator", err
}

func (c checker) checkLeftovers(ctx context.Context) (string, error) {
	left, err := install.Existing(ctx, c.Client, install.AllAdmissionObjects())
	if len(left) > 0 {
		return "", fmt.Errorf("%s holds pods back with no controller to release them; run berth install or berth uninstall", left[0])
	}
	return "none", err
}
