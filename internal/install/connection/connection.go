// Package connection is what the administrator's commands share: the clients of a cluster, the output of progress, and
// plans whose steps can be interrupted and run again.
package connection

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
)

// A Conn has the clients of a cluster, and reports what is done to it. Make one with New.
type Conn struct {
	Client   client.Client
	Kube     kubernetes.Interface
	progress io.Writer
}

// New makes no request. What is done to the cluster is written to progress.
func New(config *rest.Config, progress io.Writer) (c *Conn, err error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	c = &Conn{progress: progress}
	c.Client, err = install.NewClient(config)
	if err != nil {
		return nil, err
	}
	c.Kube, err = kubernetes.NewForConfig(config)
	return c, err
}

// Say writes a line of progress, with what would act on a terminal escaped.
func (c *Conn) Say(format string, args ...any) {
	fmt.Fprintln(c.progress, printers.EscapeTerminal(fmt.Sprintf(format, args...)))
}

// Await repeats a check until it passes. It prints a failure that lasts, and returns the last one if the context ends.
func (c *Conn) Await(ctx context.Context, check func(context.Context) error) error {
	var (
		last  error
		since time.Time
		told  string
	)
	if err := wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err == nil || ctx.Err() != nil {
			return err == nil, err
		}
		if last == nil || last.Error() != err.Error() {
			last, since = err, time.Now()
		}
		if err.Error() != told && time.Since(since) > 5*time.Second {
			told = err.Error()
			c.Say("      waiting: %s", told)
		}
		return false, nil
	}); err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

// ScaleToZero does not wait for the Deployment's pods to stop.
func (c *Conn) ScaleToZero(ctx context.Context, d *appsv1.Deployment) error {
	return c.Client.Patch(ctx, d, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`)))
}
