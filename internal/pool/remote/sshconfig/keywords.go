package sshconfig

import (
	"context"
	"maps"
	"strings"
)

// usedKeywords have an effect on Berth, so Berth's own checks decide whether their values are valid.
var usedKeywords = map[string]valueCheck{
	"host":    each(notEmpty),
	"match":   checkMatch,
	"include": each(notEmpty),
	"tag":     single(notEmpty),

	"ignoreunknown":    single(notEmpty),
	"refuseconnection": single(notEmpty),

	"hostname":       single(notEmpty),
	"port":           single(isPort),
	"user":           single(notEmpty),
	"addressfamily":  choice("any", "inet", "inet6"),
	"connecttimeout": single(isTime),

	"canonicalizehostname":        yesOrNo("always"),
	"canonicaldomains":            listOrNone(isDomain),
	"canonicalizemaxdots":         single(isNumber),
	"canonicalizefallbacklocal":   yesOrNo(),
	"canonicalizepermittedcnames": listOrNone(isCNAMERule),

	"identityfile":    single(notEmpty),
	"identityfile2":   single(notEmpty),
	"certificatefile": single(notEmpty),
	"identitiesonly":  yesOrNo(),
	"identityagent":   single(isAgentSocket),

	"proxyjump":    checkProxyJump,
	"proxycommand": anything,

	"userknownhostsfile":   listOrNone(notEmpty),
	"globalknownhostsfile": listOrNone(notEmpty),
	"hostkeyalias":         single(notEmpty),
	"hashknownhosts":       yesOrNo(),
}

// unusedKeywords have no effect on Berth. Their checks apply only where there is no ssh to ask, and
// accept what any release or vendor accepts.
var unusedKeywords = []struct {
	names string
	check valueCheck
}{
	{`BatchMode ChallengeResponseAuthentication CheckHostIP ClearAllForwardings EnableEscapeCommandline EnableSSHKeysign
		ExitOnForwardFailure ForkAfterAuthentication ForwardX11 ForwardX11Trusted GatewayPorts GSSAPIAuthentication
		GSSAPIDelegateCredentials HostbasedAuthentication KbdInteractiveAuthentication KeepAlive
		NoHostAuthenticationForLocalhost PasswordAuthentication PermitLocalCommand ProxyUseFdpass SkeyAuthentication
		StdinNull StreamLocalBindUnlink TCPKeepAlive TISAuthentication VisualHostKey`, yesOrNo()},
	{`ConnectionAttempts NumberOfPasswordPrompts RequiredRSASize ServerAliveCountMax`, single(isNumber)},
	{`ForwardX11Timeout ServerAliveInterval`, single(isTime)},
	{`BindAddress BindInterface CASignatureAlgorithms Ciphers ControlPath ControlPersist DynamicForward EscapeChar
		FingerprintHash ForwardAgent HostbasedAcceptedAlgorithms HostbasedKeyTypes HostKeyAlgorithms KbdInteractiveDevices
		KexAlgorithms MACs PKCS11Provider PreferredAuthentications PubkeyAcceptedAlgorithms PubkeyAcceptedKeyTypes
		SecurityKeyProvider SmartcardDevice StreamLocalBindMask SyslogFacility TunnelDevice XAuthLocation`, single(notEmpty)},
	{`AddKeysToAgent ChannelTimeout IPQoS LocalForward LogVerbose ObscureKeystrokeTiming PermitRemoteOpen RekeyLimit
		RemoteForward RevokedHostKeys SendEnv SetEnv`, each(notEmpty)},
	{`KnownHostsCommand LocalCommand RemoteCommand VersionAddendum`, anything},
	{`Compression`, choice("yes", "no")},
	{`ControlMaster`, yesOrNo("auto", "ask", "autoask")},
	{`LogLevel`, choice("QUIET", "SILENT", "FATAL", "ERROR", "INFO", "VERBOSE", "DEBUG", "DEBUG1", "DEBUG2", "DEBUG3")},
	{`PubkeyAuthentication DSAAuthentication`, yesOrNo("unbound", "host-bound")},
	{`RequestTTY`, yesOrNo("force", "auto")},
	{`SessionType`, choice("none", "subsystem", "default")},
	{`StrictHostKeyChecking`, yesOrNo("ask", "off", "accept-new")},
	{`Tunnel`, yesOrNo("ethernet", "point-to-point")},
	{`UpdateHostKeys VerifyHostKeyDNS`, yesOrNo("ask")},
	{`WarnWeakCrypto`, yesOrNo("no-pq-kex")},

	// OpenSSH has retired these, and skips them.
	{`AFSTokenPassing Cipher CompressionLevel FallBackToRsh GlobalKnownHostsFile2 KerberosAuthentication KerberosTGTPassing
		Protocol RhostsAuthentication RhostsRSAAuthentication RSAAuthentication UsePrivilegedPort UserKnownHostsFile2
		UseRoaming UseRsh`, anything},
	// The GSSAPI key exchange patch, which Debian and Red Hat carry.
	{`GSSAPIClientIdentity GSSAPIKexAlgorithms GSSAPIKeyExchange GSSAPIRenewalForcesRekey GSSAPIServerIdentity GSSAPITrustDNS`, anything},
	// Debian.
	{`ProtocolKeepAlives SetupTimeOut UseBlacklistedKeys`, anything},
	// macOS.
	{`AppleMultipath NoHostAuthenticationForProxyCommand UseKeychain`, anything},
}

// keywords has the check of every keyword that Berth knows, by its name in lower case.
var keywords = func() map[string]valueCheck {
	all := maps.Clone(usedKeywords)
	for _, group := range unusedKeywords {
		for name := range strings.FieldsSeq(strings.ToLower(group.names)) {
			all[name] = group.check
		}
	}
	return all
}()

// checkDirectives sets the problem of each directive that has one.
func checkDirectives(ctx context.Context, directives []directive, installed *installedSSH) {
	var unused []*directive
	for i := range directives {
		d := &directives[i]
		if d.problem != nil {
			continue
		}
		if check, known := keywords[d.keyword]; known {
			d.problem = check(*d)
		} else {
			d.problem = errUnknownKeyword
		}
		if usedKeywords[d.keyword] == nil {
			unused = append(unused, d)
		}
	}
	installed.recheck(ctx, unused)
}
