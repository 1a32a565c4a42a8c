package v1alpha1

// TLSSecurityProfile picks protocol versions and ciphers, by name or one by one.
type TLSSecurityProfile struct {
	// Type names the profile. Unset, it is Intermediate.
	// +optional
	Type TLSProfileType `json:"type,omitempty"`
	// +optional
	// +nullable
	Old *OldTLSProfile `json:"old,omitempty"`
	// +optional
	// +nullable
	Intermediate *IntermediateTLSProfile `json:"intermediate,omitempty"`
	// +optional
	// +nullable
	Modern *ModernTLSProfile `json:"modern,omitempty"`
	// Custom has the settings when Type is Custom.
	// +optional
	// +nullable
	Custom *CustomTLSProfile `json:"custom,omitempty"`
}

// TLSProfileType is the name of a profile.
//
// +kubebuilder:validation:Enum=Old;Intermediate;Modern;Custom
type TLSProfileType string

// The profiles.
const (
	TLSProfileOldType          TLSProfileType = "Old"
	TLSProfileIntermediateType TLSProfileType = "Intermediate"
	TLSProfileModernType       TLSProfileType = "Modern"
	TLSProfileCustomType       TLSProfileType = "Custom"
)

// OldTLSProfile has no settings.
type OldTLSProfile struct{}

// IntermediateTLSProfile has no settings.
type IntermediateTLSProfile struct{}

// ModernTLSProfile has no settings.
type ModernTLSProfile struct{}

// CustomTLSProfile lists what to serve.
type CustomTLSProfile struct {
	// Ciphers are those to serve below TLS 1.3, by OpenSSL's names or IANA's.
	Ciphers []string `json:"ciphers"`
	// MinTLSVersion is the oldest version to serve.
	MinTLSVersion TLSProtocolVersion `json:"minTLSVersion"`
}

// TLSProtocolVersion is a version of TLS.
//
// +kubebuilder:validation:Enum=VersionTLS10;VersionTLS11;VersionTLS12;VersionTLS13
type TLSProtocolVersion string

// The versions of TLS.
const (
	VersionTLS10 TLSProtocolVersion = "VersionTLS10"
	VersionTLS11 TLSProtocolVersion = "VersionTLS11"
	VersionTLS12 TLSProtocolVersion = "VersionTLS12"
	VersionTLS13 TLSProtocolVersion = "VersionTLS13"
)
