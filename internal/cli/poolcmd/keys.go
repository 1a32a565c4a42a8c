package poolcmd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// sealFlags has the flags of a command that writes a backup.
type sealFlags struct {
	cmd                        *cobra.Command
	recipients, recipientFiles []string
	passphraseFile             string
	plain                      bool

	// chosen is kept, since the files may be pipes.
	chosen *backup.Seal
}

func newSealFlags(cmd *cobra.Command) *sealFlags {
	s, flags := &sealFlags{cmd: cmd}, cmd.Flags()
	flags.StringArrayVarP(&s.recipients, "recipient", "r", nil,
		"encrypt to this public key of age or SSH, in place of spec.backup.recipients; may be repeated")
	flags.StringArrayVarP(&s.recipientFiles, "recipients-file", "R", nil,
		"encrypt to the public keys in this file, one on each line; may be repeated")
	flags.StringVar(&s.passphraseFile, "passphrase-file", "", "encrypt with the passphrase in this file")
	flags.BoolVar(&s.plain, "no-encrypt", false, "leave the cluster's keys and Secrets in plain text")
	return s
}

// check reads what was given, and asks nothing. It is no error if that is nothing.
func (s *sealFlags) check(file *poolfile.File) error {
	if s.chosen != nil {
		return nil
	} else if err := refuseEmptyFlags(s.cmd, "recipient", "recipients-file", "passphrase-file"); err != nil {
		return err
	}
	var ways []string
	if len(s.recipients) > 0 {
		ways = append(ways, "--recipient")
	} else if len(s.recipientFiles) > 0 {
		ways = append(ways, "--recipients-file")
	}
	if s.passphraseFile != "" {
		ways = append(ways, "--passphrase-file")
	}
	if s.plain {
		ways = append(ways, "--no-encrypt")
	}
	var seal backup.Seal
	var err error
	switch named := file.Pool.Spec.Backup.Recipients; {
	case len(ways) > 1:
		err = fmt.Errorf("%s contradict each other; give one of them", strings.Join(ways, " and "))
	case s.plain:
		seal = backup.Unencrypted()
	case s.passphraseFile != "":
		seal, err = sealWithPassphraseIn(s.passphraseFile)
	case len(ways) > 0:
		seal, err = sealTo(s.recipients, s.recipientFiles)
	case len(named) > 0:
		seal, err = sealTo(named, nil)
	default:
		return nil
	}
	if err == nil {
		s.chosen = &seal
	}
	return err
}

// seal goes by the flags, or else the pool file, or else asks for a passphrase.
func (s *sealFlags) seal(file *poolfile.File, console *prompt.Console) (backup.Seal, error) {
	switch err := s.check(file); {
	case err != nil:
		return backup.Seal{}, err
	case s.chosen != nil:
		return *s.chosen, nil
	case console.Attended():
		return askForSeal(console.Secret)
	}
	return backup.Seal{}, errors.New("a backup holds the cluster's keys and Secrets, so say how to encrypt it: " +
		"with --recipient, --recipients-file, spec.backup.recipients in the pool file or --passphrase-file, " +
		"or not at all with --no-encrypt")
}

// forFirstStep checks the flags now, and chooses the seal only if the work's plan begins with a backup.
func (s *sealFlags) forFirstStep(change *poolChange, work string, file *poolfile.File, console *prompt.Console) error {
	change.Seal = func() (backup.Seal, error) {
		seal, err := s.seal(file, console)
		if err != nil {
			err = fmt.Errorf("%s begins with a backup, unless you add --no-backup: %w", work, err)
		}
		return seal, err
	}
	return s.check(file)
}

func askForSeal(ask func(question string) (string, error)) (backup.Seal, error) {
	passphrase, err := ask("Passphrase for the backup")
	if err != nil {
		return backup.Seal{}, err
	}
	seal, err := backup.WithPassphrase(passphrase)
	if err != nil {
		return backup.Seal{}, fmt.Errorf("%w; for a backup in plain text, give --no-encrypt", err)
	}
	if again, err := ask("The same again"); err != nil {
		return backup.Seal{}, err
	} else if again != passphrase {
		return backup.Seal{}, errors.New("the two passphrases differ; run the command again")
	}
	return seal, nil
}

func sealWithPassphraseIn(path string) (backup.Seal, error) {
	passphrase, err := backup.ReadPassphrase(path)
	if err != nil {
		return backup.Seal{}, fmt.Errorf("--passphrase-file: %w", err)
	}
	return backup.WithPassphrase(passphrase)
}

func sealTo(texts, paths []string) (backup.Seal, error) {
	var recipients []backup.Recipient
	for i, text := range texts {
		recipient, err := backup.ParseRecipient(text)
		if err != nil {
			// The value may be a secret, so it is known only by its place.
			flag := "--recipient"
			if len(texts) > 1 {
				flag += fmt.Sprintf(" number %d", i+1)
			}
			if _, err := os.Stat(text); err == nil {
				return backup.Seal{}, fmt.Errorf("%s names a file; give that with --recipients-file", flag)
			}
			return backup.Seal{}, fmt.Errorf("%s: %w", flag, err)
		}
		recipients = append(recipients, recipient)
	}
	for _, path := range paths {
		more, err := backup.ReadRecipients(path)
		if err != nil {
			return backup.Seal{}, fmt.Errorf("--recipients-file: %w", err)
		}
		recipients = append(recipients, more...)
	}
	return backup.ToRecipients(recipients)
}

// keyFlags has the flags of a command that reads a backup.
type keyFlags struct {
	cmd            *cobra.Command
	identityFiles  []string
	passphraseFile string
}

func newKeyFlags(cmd *cobra.Command) *keyFlags {
	k, flags := &keyFlags{cmd: cmd}, cmd.Flags()
	flags.StringArrayVarP(&k.identityFiles, "identity", "i", nil,
		"a file with a private key of age or SSH that opens the backup; may be repeated")
	flags.StringVar(&k.passphraseFile, "passphrase-file", "", "a file with the passphrase of the backup, or of the SSH key")
	return k
}

// keys reads the files now. A passphrase is asked for later, if the backup turns out to need one.
func (k *keyFlags) keys(console *prompt.Console) (backup.Keys, error) {
	if err := refuseEmptyFlags(k.cmd, "identity", "passphrase-file"); err != nil {
		return backup.Keys{}, err
	}
	var given string
	if k.passphraseFile != "" {
		var err error
		given, err = backup.ReadPassphrase(k.passphraseFile)
		if err != nil {
			return backup.Keys{}, fmt.Errorf("--passphrase-file: %w", err)
		}
	}
	passphraseOf := func(what string) func() (string, error) {
		if given != "" {
			return func() (string, error) { return given, nil }
		} else if console.Attended() {
			return func() (string, error) { return console.Secret("Passphrase of " + what) }
		}
		return nil
	}
	keys := backup.Keys{Passphrase: passphraseOf("the backup")}
	for _, path := range k.identityFiles {
		identities, err := backup.ReadIdentities(path, passphraseOf("the key "+path))
		if err != nil {
			return backup.Keys{}, fmt.Errorf("--identity: %w", err)
		}
		keys.Identities = append(keys.Identities, identities...)
	}
	return keys, nil
}
