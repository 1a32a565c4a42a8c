package gate_test

import (
	"errors"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestClaimsCountUnderEverySpelling(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		if w.mode != "policy" {
			w.Skip("Kubernetes 1.34 has classes that back extended resources only as an alpha feature")
		}
		r := w.newRig("")
		byName, byClass := r.driver+"/gpu", resourceapi.ResourceDeviceClassPrefix+r.driver
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi", "40Gi"), r.template("one", 1))
		bare := newQuota(r.ns, "bare", byName+"=3")
		w.create(bare)
		w.running(r.from("allocated", "one"))
		reserved := r.start(sandbox.WithTemplate(newPod(r.ns, "reserved", ""), "one"), unscheduled)
		w.running(r.start(limitedTo(r.ns, "by-name", byName+"=1")))
		w.uses(bare, byName+"=3")
		w.waits(r.from("late", "one"), "requested: "+byName+"=1")

		planned, err := w.asking("").WhyPlanned(w.Context(), r.ns, []runtime.Object{sandbox.WithTemplate(newPod(r.ns, "planned", ""), "one")})
		w.Must(err)
		w.Must(verify.Contains(planned.Items[0].Message, "asks 1 "+byName))

		// A receipt has only the spelling that every release has written, and the next leader goes by it.
		reserved, err = stored(w, reserved)
		receipt := reserved.Annotations[contract.ReceiptAnnotation]
		w.Must(errors.Join(err, verify.Contains(receipt, `"requests.`+byName), verify.Equal("spellings in the receipt", strings.Count(receipt, byName), 1)))
		w.restartBerth()
		all := newQuota(r.ns, "all", everySpelling(byName, "9")+" "+everySpelling(byClass, "9"))
		w.create(all)
		w.uses(all, spelled(amounts(everySpelling(byName, "3")+" "+everySpelling(byClass, "3"))))
	})
}
