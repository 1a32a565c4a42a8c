package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// DriverName is the DRA driver that `berth agent` is, and the domain of its devices' attributes.
	DriverName = GroupName
	// RuleAttribute on a device has the name of the DeviceRule that offers it.
	RuleAttribute = "rule"
	// RuleLabel on a DeviceClass has the name of the DeviceRule for which Berth keeps it.
	RuleLabel = GroupName + "/rule"
	// MaxShares is the most claims that can share a device.
	MaxShares = 1000
	// EveryNamespace as a rule's allowDataFor lets all namespaces read its disks.
	EveryNamespace = "*"
)

// ConditionReady is true of a DeviceRule that has its DeviceClass and offers a device, and of a device
// in a claim's status that is ready for the pod.
const ConditionReady = "Ready"

// The reasons of a DeviceRule's Ready condition.
const (
	ReasonOffering   = "Offering"
	ReasonNoDevices  = "NoDevices"
	ReasonNoAgent    = "NoAgent"
	ReasonInvalid    = "Invalid"
	ReasonClassTaken = "ClassTaken"
	ReasonNoClass    = "NoClass"
)

// The reasons of a device's Ready condition in a claim's status.
const (
	ReasonPrepared      = "Prepared"
	ReasonAttached      = "Attached"
	ReasonNotAttached   = "NotAttached"
	ReasonInvalidConfig = "InvalidConfig"
	ReasonUnavailable   = "Unavailable"
	ReasonVanished      = "Vanished"
	ReasonWithdrawn     = "Withdrawn"
)

// A DeviceRule offers devices of the machines to pods, under a DeviceClass of the rule's name. Of two
// rules that match a device, the older one offers it.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Devices,type=integer,JSONPath=`.status.devices`
// +kubebuilder:printcolumn:name=Skipped,type=integer,JSONPath=`.status.skipped`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
type DeviceRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec DeviceRuleSpec `json:"spec"`
	// +optional
	Status DeviceRuleStatus `json:"status,omitzero"`
}

// DeviceRuleSpec has exactly one of path, usb, pci and interface.
//
// +kubebuilder:validation:XValidation:rule="[has(self.path), has(self.usb), has(self.pci), has(self.interface)].filter(x, x).size() == 1",message="exactly one of path, usb, pci and interface must be set"
// +kubebuilder:validation:XValidation:rule="!has(self.interface) || !has(self.shares) || self.shares == 1",message="an interface moves into one pod, so it cannot have shares"
// +kubebuilder:validation:XValidation:rule="!has(self.interface) || !has(self.companions)",message="an interface cannot have companions"
// +kubebuilder:validation:XValidation:rule="!has(self.allowDataFor) || self.allowDataFor != '*' || has(self.config) && has(self.config.readOnly) && self.config.readOnly",message="allowDataFor '*' needs config.readOnly, or one namespace would get what another wrote"
type DeviceRuleSpec struct {
	// The nodes on which to look. The default is all.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// A pattern under /dev, with *, ? and [a-z]. Each device file that it matches, or that a link it
	// matches leads to, is one device.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^/dev/.+`
	Path string `json:"path,omitempty"`
	// Each USB device that matches, other than a hub, is one device, with all its device files.
	// +optional
	USB *USBSelector `json:"usb,omitempty"`
	// Each PCI function that matches, other than a bridge, is one device, with all its device files.
	// +optional
	PCI *PCISelector `json:"pci,omitempty"`
	// Each network interface that matches is one device, which moves into the pod.
	// +optional
	Interface *InterfaceSelector `json:"interface,omitempty"`

	// More device files that come with each device. A plain path comes with all of them, and must exist.
	// Of a pattern's matches, a device gets those that belong to the same USB device or PCI function.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:items:Pattern=`^/dev/.+`
	Companions []string `json:"companions,omitempty"`

	// The one namespace that may have this rule's disks, which are then offered with data on them, unless another
	// namespace wrote it. With config.readOnly it may be "*", for every namespace. By default a disk is offered only
	// while all its bytes are zero.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$`
	AllowDataFor string `json:"allowDataFor,omitempty"`

	// How many claims may have a device at once. It is published that many times, each with an equal part
	// of its capacity. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Shares *int32 `json:"shares,omitempty"`
	// Attributes for each device, which replace those found under the same name. A name has up to 32
	// letters, digits and underscores, and may follow a domain and a slash.
	// +optional
	// +kubebuilder:validation:MaxProperties=8
	Attributes map[string]Attribute `json:"attributes,omitempty"`
	// Capacities for each device, such as memory: 8Gi, which replace those found under the same name.
	// +optional
	// +kubebuilder:validation:MaxProperties=4
	Capacity map[string]resource.Quantity `json:"capacity,omitempty"`
	// How a pod gets the devices, unless its claim says otherwise. No claim can undo readOnly.
	// +optional
	Config *DeviceSettings `json:"config,omitempty"`
}

// A USBSelector matches USB devices other than hubs.
type USBSelector struct {
	// Vendor and product as lsusb prints them, such as 0403:6001. Either may be *.
	// +kubebuilder:validation:Pattern=`^([0-9a-fA-F]{4}|\*):([0-9a-fA-F]{4}|\*)$`
	ID string `json:"id"`
	// The exact serial number.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Serial string `json:"serial,omitempty"`
}

// A PCISelector matches the PCI functions, other than bridges, for which all that it has is true.
//
// +kubebuilder:validation:MinProperties=1
type PCISelector struct {
	// Vendor and device as lspci -nn prints them, such as 1002:740f. Either may be *.
	// +optional
	// +kubebuilder:validation:Pattern=`^([0-9a-fA-F]{4}|\*):([0-9a-fA-F]{4}|\*)$`
	ID string `json:"id,omitempty"`
	// The first two, four or six digits of the class, in quotes: "03" is every display controller.
	// +optional
	// +kubebuilder:validation:Pattern=`^([0-9a-fA-F]{2}){1,3}$`
	Class string `json:"class,omitempty"`
}

// An InterfaceSelector matches the network interfaces for which all that it has is true.
//
// +kubebuilder:validation:MinProperties=1
type InterfaceSelector struct {
	// A pattern for its name on the host, with *, ? and [a-z].
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Name string `json:"name,omitempty"`
	// Its kernel driver, such as iavf.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Driver string `json:"driver,omitempty"`
	// Its MAC address.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	HardwareAddress string `json:"hardwareAddress,omitempty"`
}

// An Attribute has exactly one value, as in a ResourceSlice.
//
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:MaxProperties=1
type Attribute struct {
	// A text.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	StringValue *string `json:"string,omitempty"`
	// A whole number.
	// +optional
	IntValue *int64 `json:"int,omitempty"`
	// True or false.
	// +optional
	BoolValue *bool `json:"bool,omitempty"`
	// A semantic version, such as 1.2.0.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	VersionValue *string `json:"version,omitempty"`
}

// DeviceRuleStatus sums up the nodes' DeviceReports.
type DeviceRuleStatus struct {
	// Ready is true if the rule has its DeviceClass and offers a device.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// How many devices are offered on all nodes. One with shares counts once.
	// +optional
	Devices int32 `json:"devices"`
	// How many match and are not offered.
	// +optional
	Skipped int32 `json:"skipped"`
	// The first 50 nodes on which something matches, each with its first 16 offered and 8 skipped devices.
	// A node's DeviceReport has the rest.
	// +optional
	// +listType=map
	// +listMapKey=node
	Nodes []NodeFindings `json:"nodes,omitempty"`
}

// NodeFindings is what a rule found on one node.
type NodeFindings struct {
	// The node's name.
	Node     string `json:"node"`
	Findings `json:",inline"`
}

// DeviceRuleList is a list of them.
//
// +kubebuilder:object:root=true
type DeviceRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []DeviceRule `json:"items"`
}
