package backup

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

func sshPair(key crypto.Signer) (public, private string) {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key.Public()))))) + " ann@example, at work",
		string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
}

func newEd25519() ed25519.PrivateKey {
	_, key, err := ed25519.GenerateKey(nil)
	return must(key, err)
}

func asSaved(text string) [][]byte {
	crlf := strings.ReplaceAll(text+"\n", "\n", "\r\n")
	return [][]byte{[]byte(text), []byte(text + "\n"), []byte(crlf), []byte("\ufeff" + crlf),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(crlf)))}
}

func TestEachKindOfKeyHoweverSaved(t *testing.T) {
	classic, quantum, quantum2 := must(age.GenerateX25519Identity()), must(age.GenerateHybridIdentity()), must(age.GenerateHybridIdentity())
	edPublic, edPrivate := sshPair(newEd25519())
	rsaPublic, rsaPrivate := sshPair(must(rsa.GenerateKey(rand.Reader, 2048)))
	for public, private := range map[string][]string{
		strings.Join([]string{"# team", classic.Recipient().String(), "", edPublic, rsaPublic}, "\n"): {"# mine\n" + classic.String(), edPrivate, rsaPrivate},
		quantum.Recipient().String() + "\n" + quantum2.Recipient().String():                           {quantum.String(), classic.String() + "\n" + quantum2.String()},
	} {
		for form, data := range asSaved(public) {
			b := written(t, testSnapshot(4096), must(ToRecipients(must(ReadRecipients(save(t, data))))))
			for _, text := range private {
				if _, err := Open(t.Context(), b.Path, keysIn(t, string(asSaved(text)[form]))); err != nil {
					t.Errorf("form %d: %v", form, err)
				}
			}
		}
	}
}

func TestPassphraseFile(t *testing.T) {
	for _, data := range asSaved(" öpen sesame ") {
		equal(t, " öpen sesame ", must(ReadPassphrase(save(t, data))))
	}
	for text, want := range map[string]string{
		"": "it is empty", "\ufeff\r\n": "it is empty", "a\nb": "it has several lines", "a\xff": "it is not text", strings.Repeat("a", 1<<20+1): "larger than 1 MiB",
	} {
		_, err := ReadPassphrase(save(t, []byte(text)))
		wantError(t, err, want)
	}
}

func TestMissingAndWrongKeys(t *testing.T) {
	seal, _ := newKey(t)
	_, other := newKey(t)
	never := func() (string, error) { t.Error("a passphrase was asked for"); return "", nil }
	toKey, withPassphrase := written(t, testSnapshot(4096), seal).Path, written(t, testSnapshot(4096), quickSeal()).Path
	for _, c := range []struct {
		path string
		keys Keys
		want string
	}{
		{toKey, Keys{Passphrase: never}, "it is encrypted to 1 age key; name the file of a matching private key with --identity"},
		{toKey, other, "no key in " + other.Identities[0].path + " opens it"},
		{withPassphrase, other, "it is encrypted with a passphrase; give that with --passphrase-file"},
		{withPassphrase, Keys{Passphrase: says("wards")}, "the passphrase is wrong"},
		{withPassphrase, Keys{Passphrase: says("")}, "the passphrase is empty"},
	} {
		_, err := Open(t.Context(), c.path, c.keys)
		wantError(t, err, c.path+": "+c.want)
	}
}

func TestSSHKeyWithAPassphrase(t *testing.T) {
	ed, old := newEd25519(), must(rsa.GenerateKey(rand.Reader, 2048))
	for block, key := range map[*pem.Block]crypto.Signer{
		must(ssh.MarshalPrivateKeyWithPassphrase(ed, "", []byte("words"))): ed,
		//nolint:staticcheck // ssh-keygen wrote this form until OpenSSH 7.8
		must(x509.EncryptPEMBlock(rand.Reader, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(old), []byte("words"), x509.PEMCipherAES128)): old,
	} {
		public, _ := sshPair(key)
		path, spare := save(t, pem.EncodeToMemory(block)), must(age.GenerateX25519Identity())
		b := written(t, testSnapshot(4096), sealTo(public, spare.Recipient().String()))
		open := func(b *Backup, passphrase func() (string, error), more ...Identity) error {
			_, err := Open(t.Context(), b.Path, Keys{Identities: slices.Concat(must(ReadIdentities(path, passphrase)), more)})
			return err
		}
		check(t, open(b, says("words")))
		wantError(t, open(b, nil), "the key "+path+": it has a passphrase")
		if err := open(b, func() (string, error) { return "", context.Canceled }); !errors.Is(err, context.Canceled) {
			t.Errorf("after an interrupt: %v", err)
		}
		// Neither of these may need the passphrase.
		check(t, open(b, nil, keysIn(t, spare.String()).Identities...))
		wantError(t, open(written(t, testSnapshot(4096), sealTo(spare.Recipient().String())), nil), "no key in")
		// The older form cannot always tell a wrong passphrase from damage.
		if block.Type == "OPENSSH PRIVATE KEY" {
			wantError(t, open(b, says("wards")), "its passphrase is wrong")
			another, _ := sshPair(newEd25519())
			wantError(t, open(written(t, testSnapshot(4096), sealTo(another)), nil), "no key in")
		}
	}
}

func TestRefusedKeysAreNotQuoted(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	public, private := key.Recipient().String(), key.String()
	_, sshPrivate := sshPair(newEd25519())
	ecdsaPublic, ecdsaPrivate := sshPair(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	weak, _ := sshPair(must(rsa.GenerateKey(rand.Reader, 1024)))
	refused := func(err error, text, want string) {
		t.Helper()
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), text[len(text)/2:][:8]) {
			t.Errorf("the text is in the message: %v", err)
		}
	}
	for text, want := range map[string]string{
		private: "it is a private key", strings.ToLower(private): "it is a private key", sshPrivate: "it is a private key",
		public[:61]: "mistyped or cut short", public[:30] + "1" + public[31:]: "mistyped or cut short",
		"age1yubikey1" + public[4:]: "it is for a plugin", ecdsaPublic: "its type is ecdsa-sha2-nistp256", weak: "too small",
		"correct horse battery staple": "it is not a whole public key",
	} {
		_, err := ParseRecipient(text)
		refused(err, text, want)
		_, err = ReadRecipients(save(t, []byte(text)))
		refused(err, text, want)
	}
	for text, want := range map[string]string{
		public: ":1: it is a public key", "\n" + private[:70]: ":2: it is a private key of age that is mistyped", "# only a comment here": "it holds no private key",
		ecdsaPrivate: "age takes only SSH keys of the types", sshPrivate[:200]: "it cannot be read as an SSH private key",
		"AGE-PLUGIN-YUBIKEY-1QQQQQQQQ": "it is for a plugin", "correct horse battery staple": "it is not a private key of age or SSH",
	} {
		_, err := ReadIdentities(save(t, []byte(text)), nil)
		refused(err, text, want)
	}
}

func TestSealCountsEachKeyOnce(t *testing.T) {
	public, _ := sshPair(newEd25519())
	equal(t, "encrypted to 1 recipient", sealTo(public, public+" again").String())
}
