package support

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

// An Item is one file of an archive.
type Item struct {
	Name string
	Text []byte
	// Note says why the text is missing or not whole. It goes into the summary.
	Note string
}

// Limits bound what is collected.
type Limits struct {
	// Since is how far back journals, pods' logs and events go.
	Since time.Duration
	// ItemMiB bounds each log, file and list. Of a longer one the end is kept.
	ItemMiB int
}

func (l Limits) itemBytes() int { return l.ItemMiB << 20 }

// JSON is not YAML, whose folded lines would hide a secret from the masker.
func JSON(name string, value any) Item {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return Item{Name: name, Note: err.Error()}
	}
	return Item{Name: name, Text: text.Bytes()}
}

// List makes an item of the answer to a request. It stays JSON at the limit, by leaving out the first objects.
func List[T any](name string, objects []T, err error, limits Limits) Item {
	if err != nil {
		return Item{Name: name, Note: err.Error()}
	}
	kept := append([]T{}, objects...)
	item := JSON(name, kept)
	for len(item.Text) > limits.itemBytes() {
		fit := int64(len(kept)) * int64(limits.itemBytes()) / int64(len(item.Text))
		kept = kept[len(kept)-int(fit):]
		item = JSON(name, kept)
		item.Note = fmt.Sprintf("cut to the last %d of %d", len(kept), len(objects))
	}
	return item
}
