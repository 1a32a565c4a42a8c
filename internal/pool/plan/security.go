package plan

import (
	"slices"

	"k8s.io/utils/ptr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// The actions that encrypt the Secrets of a running cluster.
const (
	MarkSecrets    Action = "mark-secrets"
	RewriteSecrets Action = "rewrite-secrets"
)

// mastersSettings returns those of each master of the pool's cluster that can be reached. In a restore
// it returns the backup's.
func (p *planner) mastersSettings() (all []map[string]string) {
	if p.kept != nil {
		return []map[string]string{p.kept.Settings}
	}
	for _, m := range p.machines {
		if has := m.host.Membership; m.host.In(facts.Joined) && has.Master && has.Pool == p.Pool.Name {
			all = append(all, has.Settings)
		}
	}
	return all
}

func (p *planner) mastersSecurity() (all []render.Security) {
	for _, settings := range p.mastersSettings() {
		all = append(all, render.SecurityIn(settings))
	}
	return all
}

// hasOwnKey is true of settings with which the user has set up encryption.
func hasOwnKey(settings map[string]string) bool {
	return render.HasAPIServerFlag(settings, poolfile.EncryptionFlag)
}

func hasKey(s render.Security) bool           { return s.Encryption != render.Unencrypted }
func encrypts(s render.Security) bool         { return s.Encryption == render.Encrypts }
func showsCertificate(s render.Security) bool { return s.WebhookCertificate }

func every[T any](all []T, test func(T) bool) bool {
	return !slices.ContainsFunc(all, func(one T) bool { return !test(one) })
}

// settleSecurity turns on, for a new cluster, what the file does not turn off. An existing cluster keeps
// what it has unless the file says otherwise, and a restored one gets what its backup has.
func (p *planner) settleSecurity() {
	asked, masters := p.Pool.Spec.Security, p.mastersSecurity()
	isNew := len(masters) == 0
	var wanted render.Security
	switch {
	case p.kept != nil:
		wanted = masters[0]
	case isNew && ptr.Deref(asked.EncryptSecrets, true):
		wanted.Encryption = render.Encrypts
	case isNew:
	case every(masters, hasKey):
		wanted.Encryption = render.Encrypts
	case slices.ContainsFunc(masters, hasKey) || ptr.Deref(asked.EncryptSecrets, false):
		wanted.Encryption = render.ReadsOnly
	}
	if p.kept == nil {
		wanted.WebhookCertificate = ptr.Deref(asked.WebhookClientCertificate, isNew || slices.ContainsFunc(masters, showsCertificate))
	}
	if p.Pool.Spec.KubeAPIServer[poolfile.EncryptionFlag] != "" {
		wanted.Encryption = render.Unencrypted
	}
	if p.Pool.Spec.KubeAPIServer[poolfile.AdmissionFlag] != "" {
		wanted.WebhookCertificate = false
	}
	p.Pool.Security = wanted
	p.settings = p.Pool.Settings()
}

// checkEncryption refuses to take the key away from API servers whose Secrets need it.
func (p *planner) checkEncryption() {
	declined := !ptr.Deref(p.Pool.Spec.Security.EncryptSecrets, true)
	switch ownConfig := p.Pool.Spec.KubeAPIServer[poolfile.EncryptionFlag] != ""; {
	case slices.ContainsFunc(p.mastersSettings(), hasOwnKey) && !ownConfig && !declined:
		p.refuse("", "the cluster's Secrets are encrypted by its own %s, and could not be read without it. Keep that flag or, if you have rewritten them all in plain text, set security.encryptSecrets to false", poolfile.EncryptionFlag)
	case !slices.ContainsFunc(p.mastersSecurity(), hasKey):
	case ownConfig && !declined:
		p.refuse("", "the cluster's Secrets are encrypted with the key in %s/%s on the control-plane nodes, and could not be read with another %s. Copy that key into your file, and then set security.encryptSecrets to false",
			render.PKIFolder, render.EncryptionConfigName, poolfile.EncryptionFlag)
	case !ownConfig && declined && p.kept == nil:
		p.refuse("", "the cluster's Secrets are encrypted, and could not be read without the key; take security.encryptSecrets out of the file")
	}
}

// checkRestoredFiles compares the files that the control plane reads with those that it read when the
// backup was taken. The hosts get the pool file's, and one of them may be the user's key for Secrets.
func (p *planner) checkRestoredFiles() {
	const differs = "the files that the control plane reads are not those of the backup"
	switch {
	case p.kept.FileSettings || p.Pool.HasFilesOf(p.listedMasters()[0].Node, p.kept.Settings):
	case hasOwnKey(p.kept.Settings):
		p.refuse("", differs+", and its Secrets can be read only with the keys that %s had then. --unpack writes out the backup's files; if yours has those keys, add --file-settings", poolfile.EncryptionFlag)
	default:
		p.warn("", differs+"; the cluster gets the pool file's")
	}
}

// startsEncrypting reports whether a master is about to write Secrets with the key for the first time.
func (p *planner) startsEncrypting() bool {
	return encrypts(p.Pool.Security) && !every(p.mastersSecurity(), encrypts)
}

// beginEncryption notes in the cluster that its Secrets are to be rewritten, before any master says
// that it encrypts. The note travels with a backup.
func (p *planner) beginEncryption() {
	if p.Pool.Security.Encryption == render.ReadsOnly {
		p.warn("", "encrypting Secrets takes two plans. In this one every API server learns to read with the key; in the next they write with it, and all Secrets are rewritten")
	}
	if p.startsEncrypting() && !p.cluster.SecretsToRewrite {
		p.stage(Step{Action: MarkSecrets, Title: "note that the Secrets are to be rewritten"})
	}
}

// finishEncryption waits for a master that is away, whose API server may still write plain text.
func (p *planner) finishEncryption() {
	if encrypts(p.Pool.Security) && (p.cluster.SecretsToRewrite || p.startsEncrypting()) && !slices.ContainsFunc(p.absent, (*machine).Master) {
		p.stage(Step{Action: RewriteSecrets, Title: "rewrite every Secret, so that it is stored encrypted"})
	}
}

// Lacks says which protections of a new pool a running cluster does not have, and how to get each.
func Lacks(pool *berth.Pool, seen *facts.Pool) (lacks []string) {
	if seen.Cluster == nil {
		return nil
	}
	encrypted := every(newPlanner(pool, supply.Offer{}, seen).mastersSettings(), func(settings map[string]string) bool {
		return encrypts(render.SecurityIn(settings)) || hasOwnKey(settings)
	})
	if !encrypted {
		lacks = append(lacks, "Secrets are stored in plain text; set security.encryptSecrets to true, and apply")
	} else if seen.Cluster.SecretsToRewrite {
		lacks = append(lacks, "some Secrets may still be stored in plain text; apply rewrites them")
	}
	if pool.Spec.Network.Plugin == berth.NetworkFlannel && seen.Cluster.LacksNetworkPolicy() {
		lacks = append(lacks, "NetworkPolicies are accepted and not enforced; set security.enforceNetworkPolicy to true, and apply")
	}
	if seen.Cluster.BerthImage != "" && seen.Cluster.BerthClientName == "" {
		advice := "set security.webhookClientCertificate to true, and apply"
		if pool.Spec.KubeAPIServer[poolfile.AdmissionFlag] != "" || pool.Spec.Berth.Skip {
			advice = "see berth install --webhook-client-ca"
		}
		lacks = append(lacks, "Berth's webhooks ask the API server for no client certificate; "+advice)
	}
	return lacks
}
