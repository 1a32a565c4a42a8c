package cctl

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	sshprovider "github.com/berth-dev/berth/api/sshprovider/v1alpha1"
)

// indexSecrets keeps of each Secret only its name and its data, with the keys in lower case.
func (im *importer) indexSecrets() error {
	im.secrets, im.named = map[string]*corev1.Secret{}, map[string]bool{}
	for _, from := range im.state.Secrets.Items {
		if im.secrets[from.Name] != nil {
			return fmt.Errorf("it has two Secrets named %q; keep one of them", from.Name)
		}
		data := map[string][]byte{}
		for key, value := range from.Data {
			data[strings.ToLower(key)] = value
		}
		if len(data) < len(from.Data) {
			return fmt.Errorf("its Secret %q has two keys that differ only in letter case; keep one of them", from.Name)
		}
		for _, key := range slices.Sorted(maps.Keys(from.StringData)) {
			// The decoder trims text, and OpenSSH wants the line end after a key.
			data[strings.ToLower(key)] = []byte(from.StringData[key] + "\n")
		}
		im.secrets[from.Name] = &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: from.Name},
			Data:       data,
		}
	}
	return nil
}

// secret returns one that something refers to, or nil if the state lacks it.
func (im *importer) secret(name string) *corev1.Secret {
	im.named[name] = true
	return im.secrets[name]
}

// carrySecret puts some keys of a Secret into the result. One Secret may be carried for several uses.
func (im *importer) carrySecret(from *corev1.Secret, keys ...string) {
	at := slices.IndexFunc(im.Secrets, func(s *corev1.Secret) bool { return s.Name == from.Name })
	if at < 0 {
		at = len(im.Secrets)
		im.Secrets = append(im.Secrets, &corev1.Secret{TypeMeta: from.TypeMeta, ObjectMeta: from.ObjectMeta, Data: map[string][]byte{}})
	}
	for _, key := range keys {
		if len(from.Data[key]) > 0 {
			im.Secrets[at].Data[key] = from.Data[key]
		}
	}
}

// carryCredentials carries those that the machines name, and takes out the names of missing ones.
func (im *importer) carryCredentials() {
	usable := map[string]bool{}
	for i := range im.Pool.Spec.Machines {
		login := &im.Pool.Spec.Machines[i].Login
		if _, seen := usable[login.CredentialSecret]; !seen {
			usable[login.CredentialSecret] = im.carryCredential(login.CredentialSecret)
		}
		if !usable[login.CredentialSecret] {
			login.CredentialSecret = ""
		}
	}
}

func (im *importer) carryCredential(name string) bool {
	secret := im.secret(name)
	if secret == nil || len(secret.Data[berth.SecretKeySSHKey]) == 0 {
		im.drop("Secret "+name, "the state has no SSH key by that name, so Berth logs in as ssh would; set ssh.user and ssh.identityFile if that is not enough")
		return false
	}
	secret.Data[berth.SecretKeyUsername] = bytes.TrimSpace(secret.Data[berth.SecretKeyUsername])
	if len(secret.Data[berth.SecretKeyUsername]) == 0 {
		secret.Data[berth.SecretKeyUsername] = []byte(sshprovider.DefaultSSHUser)
	}
	im.carrySecret(secret, berth.SecretKeyUsername, berth.SecretKeySSHKey)
	return true
}

// dropOtherSecrets runs last, when it is known what the pool has no use for.
func (im *importer) dropOtherSecrets(spec *sshprovider.ClusterSpec) {
	for _, carried := range im.Secrets {
		for _, key := range slices.Sorted(maps.Keys(im.secrets[carried.Name].Data)) {
			if carried.Data[key] == nil && len(im.secrets[carried.Name].Data[key]) > 0 {
				im.drop(fmt.Sprintf("key %s of Secret %s", shown(key), carried.Name), "the pool has no use for it")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(im.secrets)) {
		switch {
		case im.named[name] || len(im.secrets[name].Data) == 0:
		case name == spec.BootstrapTokenSecret.Name:
			im.drop("Secret "+name, "Berth makes a token for each join")
		case name == sshprovider.AdminKubeconfigSecret:
			im.drop("Secret "+name, "it is for the old cluster; `berth pool kubeconfig` gets the new one's")
		default:
			im.drop("Secret "+name, "nothing refers to it")
		}
	}
}
