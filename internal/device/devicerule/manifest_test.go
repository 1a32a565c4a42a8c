package devicerule_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/device/devicerule"
	"github.com/berth-dev/berth/internal/text/manifest"
)

func TestARulesCapacityIsBoundedToo(t *testing.T) {
	const rule = "{apiVersion: berth.dev/v1alpha1, kind: DeviceRule, metadata: {name: a}, spec: {path: /dev/a, capacity: {a: '1e-999999999'}}}"
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader(rule))
	if err == nil {
		_, err = devicerule.FromManifests(documents)
	}
	if err == nil || !strings.Contains(err.Error(), "spec.capacity[a]: the exponent") {
		t.Errorf("got %v", err)
	}
}
