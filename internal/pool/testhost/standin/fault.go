package standin

import (
	"fmt"
	"os"
	"time"
)

const (
	// faultsDir has a file for each point that is to fail.
	faultsDir = "/testhost/state/faults/"
	// ReachedSuffix is added to that file's name at the point. The stand-in fails once the file is gone.
	ReachedSuffix = ".reached"
	// ProxyFault is a file there too. As long as it exists, kube-proxy crashes and flannel is not up.
	ProxyFault = "kube-proxy"

	// learnerPoint is inside the step etcd-add. It leaves a member that is not promoted.
	learnerPoint = "join:learner-added"
)

// Points returns where kubeadm can be made to fail: before and after each step of an init, a join or
// an upgrade, such as "init:before-wait" and "upgrade:after-control-plane", and at "join:learner-added".
func Points() []string {
	points := []string{learnerPoint}
	for _, w := range []workflow{initWorkflow, joinWorkflow, applyWorkflow} { // the last has every step of nodeWorkflow
		for _, s := range w.steps {
			points = append(points, w.point("before", s), w.point("after", s))
		}
	}
	return points
}

func armed(point string) bool { return exists(faultsDir + point) }

// reach returns an error if the test has asked for one here.
func reach(point string) error {
	if !armed(point) {
		return nil
	}
	reached := faultsDir + point + ReachedSuffix
	if err := os.Rename(faultsDir+point, reached); err != nil {
		return err
	}
	for exists(reached) {
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("the test stopped kubeadm at %s", point)
}
