package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
)

var errDeclined = errors.New("nothing was changed")

// announcePurge says what a purge deletes that no install brings back, and asks if it can. data has the
// CRDs and the namespace.
func (c *Cluster) announcePurge(ctx context.Context, data []install.Ref, options UninstallOptions) error {
	present, err := install.Existing(ctx, c.client, data)
	if err != nil || len(present) == 0 {
		return err
	}
	var counts []string
	for _, kind := range []struct {
		name string
		list client.ObjectList
	}{
		{"quota", &aaq.ApplicationAwareResourceQuotaList{}},
		{"cluster quota", &aaq.ApplicationAwareClusterResourceQuotaList{}},
		{"device rule", &berth.DeviceRuleList{}},
		{"AAQ object", &aaq.AAQList{}},
	} {
		if err := c.client.List(ctx, kind.list); err != nil && !install.Absent(err) {
			return err
		}
		switch n := meta.LenList(kind.list); {
		case n == 1:
			counts = append(counts, "1 "+kind.name)
		case n > 1:
			counts = append(counts, fmt.Sprintf("%d %ss", n, kind.name))
		}
	}
	everything := "namespace " + install.Namespace + " with all that is in it"
	if len(counts) > 0 {
		everything = strings.Join(counts, ", ") + " and " + everything
	}
	c.say("--purge deletes %s. No install brings them back.", everything)
	if options.DryRun || options.Confirm == nil {
		return nil
	}
	agreed, err := options.Confirm("Delete them?")
	if err != nil {
		return fmt.Errorf("%w: %w", errDeclined, err)
	}
	if !agreed {
		return errDeclined
	}
	return nil
}
