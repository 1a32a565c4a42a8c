package poolfile

import (
	"encoding/json"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/text/manifest"
)

// A patchedKubelet is spec.kubelet with the patches applied, which is what the groups' settings are merged over.
type patchedKubelet struct {
	json []byte
	// layers are the fields from which it was merged, in order.
	layers []string
	// patchedSettings has each setting of a patch as a field below the patch's own.
	patchedSettings map[string]bool
	// unsure is set if a patch was passed over. One of type json needs the whole configuration that kubeadm generates.
	unsure bool
}

func patchKubelet(spec *berth.PoolSpec) *patchedKubelet {
	p := &patchedKubelet{json: []byte("{}"), layers: []string{"spec.kubelet"}, patchedSettings: map[string]bool{}}
	if spec.Kubelet != nil {
		p.json = spec.Kubelet.Raw
	}
	reader := manifest.NewReader()
	for i, patch := range spec.Kubeadm.Patches {
		if patch.Target != berth.PatchKubelet {
			continue
		}
		field := item("spec.kubeadm.patches", i) + ".patch"
		p.layers = append(p.layers, field)
		documents, _ := reader.JSON([]byte(patch.Patch)) // checked when the pool file was read
		for _, document := range documents {
			if patch.Type == berth.PatchJSON || p.merge(field, patch.Type, document) != nil {
				p.unsure = true
			}
		}
	}
	return p
}

func (p *patchedKubelet) merge(field string, kind berth.PatchType, patch []byte) error {
	var settings map[string]json.RawMessage
	err := json.Unmarshal(patch, &settings)
	if err != nil {
		return err
	}
	var merged []byte
	if kind == berth.PatchMerge {
		merged, err = jsonpatch.MergePatch(p.json, patch)
	} else {
		merged, err = mergeStrategically(p.json, patch, &kubeletconfig.KubeletConfiguration{})
	}
	if err != nil {
		return err
	}
	p.json = withoutDirectives(merged)
	for name := range settings {
		p.patchedSettings[child(field, name)] = true
	}
	return nil
}

// patchSets reports whether a layer is a patch that has a setting, or the mapping or list that the setting is in.
func (p *patchedKubelet) patchSets(layer, setting string) bool {
	if end := strings.IndexAny(setting, ".["); end >= 0 {
		setting = setting[:end]
	}
	return p.patchedSettings[child(layer, setting)]
}
