package manifest_test

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/text/manifest"
)

func TestADocumentThatIsTooLargeToEncodeIsRefused(t *testing.T) {
	documents, err := manifest.Read([]string{manifest.Stdin}, strings.NewReader("[\u202e,"+strings.Repeat("a,", 250_000)+"]"))
	if err == nil {
		_, err = manifest.Format(documents)
	}
	if err == nil || !strings.Contains(err.Error(), "standard input:1: a document that is written anew may have at most 250000") {
		t.Errorf("got %v", err)
	}
}
