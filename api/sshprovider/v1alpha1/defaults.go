package v1alpha1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// What cctl used where it was given nothing else.
const (
	DefaultSSHPort        = 22
	DefaultSSHUser        = "root"
	DefaultPodNetwork     = "10.2.0.0/16"
	DefaultServiceNetwork = "10.1.0.0/16"
	DefaultServiceDomain  = "cluster.local"
)

// Default gives each Secret that is not named cctl's name for it. It leaves the components' settings
// alone, since cctl's defaults for those changed from release to release.
func (s *ClusterSpec) Default() {
	s.APIServerCASecret = orNamed(s.APIServerCASecret, DefaultAPIServerCASecret)
	s.FrontProxyCASecret = orNamed(s.FrontProxyCASecret, DefaultFrontProxyCASecret)
	s.EtcdCASecret = orNamed(s.EtcdCASecret, DefaultEtcdCASecret)
	s.ServiceAccountKeySecret = orNamed(s.ServiceAccountKeySecret, DefaultServiceAccountKeySecret)
	s.BootstrapTokenSecret = orNamed(s.BootstrapTokenSecret, DefaultBootstrapTokenSecret)
}

func orNamed(ref *corev1.LocalObjectReference, name string) *corev1.LocalObjectReference {
	if ref != nil && ref.Name != "" {
		return ref
	}
	return &corev1.LocalObjectReference{Name: name}
}

// Default fills in the port and the credential. It does nothing to nil.
func (c *SSHConfig) Default() {
	if c != nil {
		c.Port = cmp.Or(c.Port, DefaultSSHPort)
		c.CredentialSecret.Name = cmp.Or(c.CredentialSecret.Name, DefaultCredentialSecret)
	}
}

// Default fills in the SSH settings, if there are any.
func (s *MachineStatus) Default() { s.SSHConfig.Default() }

// Default fills in the SSH settings, if there are any.
func (m *ProvisionedMachine) Default() { m.Spec.SSHConfig.Default() }

// Default fills in each item.
func (l *ProvisionedMachineList) Default() {
	for i := range l.Items {
		l.Items[i].Default()
	}
}

func addDefaults(scheme *runtime.Scheme) error {
	type defaulter interface{ Default() }
	for _, kind := range []runtime.Object{&ClusterSpec{}, &MachineStatus{}, &ProvisionedMachine{}, &ProvisionedMachineList{}} {
		scheme.AddTypeDefaultingFunc(kind, func(object any) { object.(defaulter).Default() })
	}
	return nil
}
