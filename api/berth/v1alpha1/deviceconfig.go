package v1alpha1

// DeviceConfigKind is the kind of a DeviceConfig.
const DeviceConfigKind = "DeviceConfig"

// A DeviceConfig is the opaque parameters that a DeviceClass or a claim gives the driver berth.dev.
// A later one overrides what an earlier one has set, and those of the claim come last.
type DeviceConfig struct {
	// If it is set, it is berth.dev/v1alpha1.
	APIVersion string `json:"apiVersion,omitempty"`
	// If it is set, it is DeviceConfig.
	Kind string `json:"kind,omitempty"`

	DeviceSettings `json:",inline"`
}

// DeviceSettings say how a pod gets a device. None of them names anything on the host.
type DeviceSettings struct {
	// Where the container has the device's main file, under /dev. With a slash at its end, it is a folder
	// for all the files. The default is where the host has them.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Path string `json:"path,omitempty"`
	// The files cannot be opened for writing. Once it is true, no later configuration can make it false.
	// +optional
	ReadOnly *bool `json:"readOnly,omitempty"`
	// Variables for the containers that use the device.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Env map[string]string `json:"env,omitempty"`
	// How a network interface is set up in the pod.
	// +optional
	Interface *InterfaceSettings `json:"interface,omitempty"`
}

// InterfaceSettings say how a network interface is set up in the pod.
type InterfaceSettings struct {
	// Its name in the pod. The default is the first of net1, net2 and so on that is free.
	// +optional
	// +kubebuilder:validation:MaxLength=15
	Name string `json:"name,omitempty"`
	// Its addresses, each with the length of its prefix, such as 192.0.2.7/24.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	Addresses []string `json:"addresses,omitempty"`
	// Routes through it. One replaces the pod's own route to the same network.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Routes []Route `json:"routes,omitempty"`
	// Its MTU in bytes. The default is what it has on the host.
	// +optional
	MTU int32 `json:"mtu,omitempty"`
}

// A Route leads out of the pod through a network interface.
type Route struct {
	// A network, such as 198.51.100.0/24.
	Destination string `json:"destination"`
	// The router's address. Without one, the network is on the link.
	// +optional
	Gateway string `json:"gateway,omitempty"`
}
