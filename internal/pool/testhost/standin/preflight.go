package standin

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// A checklist reports as kubeadm's preflight does.
type checklist struct {
	ignored, failures []string
}

func (c *checklist) check(name string, passes bool, otherwise string) {
	name = strings.ReplaceAll(name, "/", "-")
	if !passes && !slices.ContainsFunc(c.ignored, func(i string) bool { return strings.EqualFold(i, name) || strings.EqualFold(i, "all") }) {
		c.failures = append(c.failures, fmt.Sprintf("\t[ERROR %s]: %s", name, otherwise))
	}
}

func (c *checklist) checkRuntime() {
	c.check("CRI", daemon(unitsDir+"containerd").running(), "container runtime is not running")
}

func (c *checklist) err() error {
	if len(c.failures) == 0 {
		return nil
	}
	return fmt.Errorf("[preflight] Some fatal errors occurred:\n%s", strings.Join(c.failures, "\n"))
}

// preflight makes those of kubeadm's checks that an earlier attempt can fail, under kubeadm's names.
func preflight(_ context.Context, s *setup) error {
	c := checklist{ignored: s.ignored}
	c.checkRuntime()
	var files []string
	if !s.first {
		files = append(files, kubeletKubeconfig, bootstrapKubeconfig)
	}
	if s.master {
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"} {
			files = append(files, manifestsDir+name+".yaml")
		}
		data, _ := os.ReadDir(etcdDir) // a missing folder is as good as an empty one
		c.check("DirAvailable-"+etcdDir, len(data) == 0, etcdDir+" is not empty")
		for _, port := range []int32{s.apiPort, 10257, 10259, 2379, 2380} {
			c.check(fmt.Sprint("Port-", port), isFree(port), fmt.Sprintf("Port %d is in use", port))
		}
	} else {
		files = append(files, pkiDir+"ca.crt")
	}
	for _, file := range files {
		c.check("FileAvailable-"+file, !exists(file), file+" already exists")
	}
	c.check(fmt.Sprint("Port-", kubeletPort), isFree(kubeletPort), fmt.Sprintf("Port %d is in use", kubeletPort))
	return c.err()
}

func isFree(port int32) bool {
	listener, err := net.Listen("tcp", fmt.Sprint(":", port))
	return err == nil && listener.Close() == nil
}
