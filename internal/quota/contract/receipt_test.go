package contract_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/quota/contract"
)

// The release at 1fd601a wrote these receipts, for the pods with these UIDs.
func TestReceiptsOfTheLastReleaseAreReadAndWrittenUnchanged(t *testing.T) {
	for uid, want := range map[types.UID]string{
		"88127dbb-500b-4dc5-941c-625aae45ae38": `{"uid":"88127dbb-500b-4dc5-941c-625aae45ae38","unmatched":true}`,
		"c0f7b5bd-38ee-4e79-8209-d4a4caebc758": `{"uid":"c0f7b5bd-38ee-4e79-8209-d4a4caebc758","sidecars":{"example.com/seats":"2"}}`,
		"ef4fec90-f793-4799-ba37-c49ee0bacde3": `{"uid":"ef4fec90-f793-4799-ba37-c49ee0bacde3","guest":{"milliCPU":4000,"bytes":1073741824,"overhead":308281344},"unmatched":true}`,
		"da9523af-0675-433f-858a-3c81e56250f5": `{"uid":"da9523af-0675-433f-858a-3c81e56250f5","unmatched":true,"devices":{"one":{"shape":"e32419feba2ce932852c130550b3be2e","price":{"gpu.deviceclass.resource.k8s.io/devices":"1","gpu.devices.berth.dev/count":"1","gpu.devices.berth.dev/memory":"40Gi","requests.deviceclass.resource.kubernetes.io/gpu":"1"}}}}`,
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid, Annotations: map[string]string{"berth.dev/receipt": want}}}
		if got := contract.ReceiptOf(pod).Text(); got != want {
			t.Errorf("the receipt became\n%s\nwant\n%s", got, want)
		}
	}
}
