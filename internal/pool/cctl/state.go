package cctl

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

// lastSchemaVersion is that of cctl's last release. It added clusterConfig.
const lastSchemaVersion = 2

// state is the file in schema versions 0 to 2.
type state struct {
	SchemaVersion       int                                  `json:"schemaVersion"`
	Clusters            list[cluster]                        `json:"clusterList"`
	Machines            list[machine]                        `json:"machineList"`
	ProvisionedMachines list[sshprovider.ProvisionedMachine] `json:"provisionedMachineList"`
	Secrets             list[corev1.Secret]                  `json:"secretList"`
}

type list[Item any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        ignored `json:"metadata"`
	Items           []Item  `json:"items"`
}

// cluster is a Cluster of cluster.k8s.io/v1alpha1.
type cluster struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		ClusterNetwork clusterNetwork                          `json:"clusterNetwork"`
		ProviderConfig providerConfig[sshprovider.ClusterSpec] `json:"providerConfig"`
	} `json:"spec"`
	Status ignored `json:"status"`
}

type clusterNetwork struct {
	Pods          networkRanges `json:"pods"`
	Services      networkRanges `json:"services"`
	ServiceDomain string        `json:"serviceDomain"`
}

type networkRanges struct {
	CIDRBlocks []string `json:"cidrBlocks"`
}

type providerConfig[Config any] struct {
	Value     Config  `json:"value"`
	ValueFrom ignored `json:"valueFrom"`
}

// machine is a Machine of cluster.k8s.io/v1alpha1.
type machine struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		// Metadata is meant for the Node.
		Metadata       metav1.ObjectMeta                       `json:"metadata"`
		Roles          []sshprovider.MachineRole               `json:"roles"`
		Taints         []corev1.Taint                          `json:"taints"`
		Versions       ignored                                 `json:"versions"`
		ProviderConfig providerConfig[sshprovider.MachineSpec] `json:"providerConfig"`
	} `json:"spec"`
	Status struct {
		ProviderStatus sshprovider.MachineStatus `json:"providerStatus"`
		LastUpdated    ignored                   `json:"lastUpdated"`
	} `json:"status"`
}

// readState reads a file of any version, and names the fields in it that cctl did not have.
func readState(from io.Reader) (*state, []Note, error) {
	root, err := readDocument(from)
	if err != nil {
		return nil, nil, err
	}
	var d decoder
	switch {
	case hasKey(root, "schemaVersion", "clusterList"):
		s := &state{}
		err := d.decode(root, reflect.ValueOf(s).Elem(), "")
		if s.SchemaVersion < 0 || s.SchemaVersion > lastSchemaVersion {
			err = fmt.Errorf("its schemaVersion is %d, but cctl wrote only 0 to %d", s.SchemaVersion, lastSchemaVersion)
		}
		if err != nil {
			return nil, nil, err
		}
		s.migrate()
		return s, d.unknown, nil
	case hasKey(root, "cluster") && hasKey(root, "machines", "provisionedMachines"):
		return nil, nil, errors.New("it is from a prerelease of cctl, from before August 2018, whose format Berth does not read; " +
			"write a pool file for its hosts with `berth pool init`")
	default:
		return nil, nil, errors.New("it has no clusterList, so it is not a state file of cctl, which kept its own in /etc/cctl-state.yaml")
	}
}

func hasKey(n *yaml.Node, anyOf ...string) bool {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if slices.ContainsFunc(anyOf, func(key string) bool { return strings.EqualFold(key, n.Content[i].Value) }) {
			return true
		}
	}
	return false
}

// migrate writes down the settings that were compiled in before version 2, as `cctl migrate` did.
func (s *state) migrate() {
	for i := range s.Clusters.Items {
		if spec := &s.Clusters.Items[i].Spec.ProviderConfig.Value; s.SchemaVersion < lastSchemaVersion && spec.ClusterConfig == nil {
			spec.ClusterConfig = &sshprovider.ClusterConfig{
				KubeAPIServer:         map[string]string{"allow-privileged": "true", "service-node-port-range": "80-32767"},
				KubeControllerManager: map[string]string{"pod-eviction-timeout": "20s"},
				Kubelet:               &sshprovider.KubeletConfiguration{FailSwapOn: new(false), MaxPods: 500, KubeAPIQPS: new(int32(20)), KubeAPIBurst: 40},
			}
		}
	}
}
