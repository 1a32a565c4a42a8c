package standin

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// preflight makes those of kubeadm's checks that an earlier attempt can fail, under kubeadm's names.
func preflight(_ context.Context, s *setup) error {
	var failures []string
	check := func(name string, passes bool, otherwise string) {
		name = strings.ReplaceAll(name, "/", "-")
		if !passes && !slices.ContainsFunc(s.ignored, func(i string) bool { return strings.EqualFold(i, name) || strings.EqualFold(i, "all") }) {
			failures = append(failures, fmt.Sprintf("\t[ERROR %s]: %s", name, otherwise))
		}
	}

	check("CRI", daemon(unitsDir+"containerd").running(), "container runtime is not running")
	var files []string
	if !s.first {
		files = append(files, kubeletKubeconfig, bootstrapKubeconfig)
	}
	if s.master {
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd"} {
			files = append(files, manifestsDir+name+".yaml")
		}
		data, _ := os.ReadDir(etcdDir) // a missing folder is as good as an empty one
		check("DirAvailable-"+etcdDir, len(data) == 0, etcdDir+" is not empty")
		for _, port := range []int32{s.apiPort, 10257, 10259, 2379, 2380} {
			check(fmt.Sprint("Port-", port), isFree(port), fmt.Sprintf("Port %d is in use", port))
		}
	} else {
		files = append(files, pkiDir+"ca.crt")
	}
	for _, file := range files {
		check("FileAvailable-"+file, !exists(file), file+" already exists")
	}
	check(fmt.Sprint("Port-", kubeletPort), isFree(kubeletPort), fmt.Sprintf("Port %d is in use", kubeletPort))

	if len(failures) > 0 {
		return fmt.Errorf("[preflight] Some fatal errors occurred:\n%s", strings.Join(failures, "\n"))
	}
	return nil
}

func isFree(port int32) bool {
	listener, err := net.Listen("tcp", fmt.Sprint(":", port))
	return err == nil && listener.Close() == nil
}
