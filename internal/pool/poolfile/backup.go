package poolfile

import (
	"cmp"
	"fmt"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/backup"
)

// BackupFolder returns where backups go: spec.backup.folder, or else the pool file's folder. It may not exist.
func (f *File) BackupFolder() (string, error) {
	folder, err := f.resolve(f.Pool.Spec.Backup.Folder)
	if err != nil {
		return "", fmt.Errorf("spec.backup.folder: %w", err)
	}
	return cmp.Or(folder, f.folder), nil
}

func (s *source) checkBackup(spec *berth.Backup) {
	const field = "spec.backup.recipients"
	s.checkPath("spec.backup.folder", spec.Folder)
	var recipients []backup.Recipient
	for i, text := range spec.Recipients {
		if recipient, err := backup.ParseRecipient(text); err != nil {
			s.report(item(field, i), "%v", err)
		} else {
			recipients = append(recipients, recipient)
		}
	}
	if _, err := backup.ToRecipients(recipients); err != nil && len(recipients) > 0 {
		s.report(field, "%v", err)
	}
}
