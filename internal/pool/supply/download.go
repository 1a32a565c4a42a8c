package supply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth-dev/berth/internal/packaging/version"
)

const (
	downloadTries = 3
	maxDigestList = 1 << 20
	maxRedirects  = 10
)

// A downloader keeps upstream's files in a cache, which other processes may be using too.
type downloader struct {
	transport http.RoundTripper
	// cache is asked only when there is something to download.
	cache func() (string, error)
	// pause comes between tries.
	pause time.Duration
}

func newDownloader() downloader {
	return downloader{transport: impatient{http.DefaultTransport}, pause: 2 * time.Second, cache: func() (string, error) {
		folder, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("there is no folder to keep downloads in: %w", err)
		}
		return filepath.Join(folder, "berth", "downloads"), nil
	}}
}

// programs downloads those of a release's assets that are not in the cache, and unpacks archives.
func (d downloader) programs(ctx context.Context, r release, assets []asset) ([]program, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	cache, err := d.cache()
	if err != nil {
		return nil, err
	}
	folder := filepath.Join(cache, string(r.component), r.version, r.arch)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(folder, ".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", folder, err)
	}
	defer lock.Close()

	var programs []program
	for _, a := range assets {
		if err := d.ensure(ctx, a, folder); err != nil {
			return nil, err
		}
		path := filepath.Join(folder, a.file)
		if a.program == "" {
			return unpack(ctx, r, path, filepath.Join(folder, "unpacked"))
		}
		programs = append(programs, program{a.program, path})
	}
	return programs, nil
}

// ensure leaves the asset in the folder. Its list of digests is kept beside it, so that the cache
// can be checked at each use without a request.
func (d downloader) ensure(ctx context.Context, a asset, folder string) error {
	path, listPath := filepath.Join(folder, a.file), filepath.Join(folder, a.digests)
	if checkAgainstList(ctx, path, listPath) == nil {
		return nil
	}
	var list []byte
	err := d.get(ctx, a.folder+a.digests, func(body io.Reader) (err error) {
		list, err = io.ReadAll(io.LimitReader(body, maxDigestList))
		return err
	})
	if err != nil {
		return err
	}
	want, err := publishedDigest(list, a.file)
	if err != nil {
		return fmt.Errorf("%s: %w", a.folder+a.digests, err)
	}
	err = d.get(ctx, a.folder+a.file, func(body io.Reader) error {
		return replace(path, func(w io.Writer) error {
			t := newTally(ctx)
			if _, err := io.Copy(io.MultiWriter(t, w), io.LimitReader(body, maxUnpacked)); err != nil {
				return err
			}
			if t.digest() != want {
				return lasting{fmt.Errorf("its SHA-256 digest is %s, but upstream published %s", t.digest(), want)}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return os.WriteFile(listPath, list, 0o600)
}

func checkAgainstList(ctx context.Context, path, listPath string) error {
	list, err := os.ReadFile(listPath)
	if err != nil {
		return err
	}
	want, err := publishedDigest(list, filepath.Base(path))
	if err != nil {
		return fmt.Errorf("%s: %w", listPath, err)
	}
	t, err := tallyFile(ctx, path)
	if err == nil && t.digest() != want {
		return fmt.Errorf("%s does not have the digest that %s gives", path, filepath.Base(listPath))
	}
	return err
}

// lasting marks an error that another try would only repeat.
type lasting struct{ error }

func (d downloader) get(ctx context.Context, address string, read func(io.Reader) error) error {
	for try := 1; ; try++ {
		err := d.getOnce(ctx, address, read)
		if err == nil {
			return nil
		}
		if _, final := errors.AsType[lasting](err); final || try == downloadTries {
			return fmt.Errorf("downloading %s: %w", address, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(d.pause):
		}
	}
}

func (d downloader) getOnce(ctx context.Context, address string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return lasting{err}
	}
	request.Header.Set("User-Agent", "berth/"+version.String())
	// Otherwise the transport may unzip an archive, whose digest would then differ.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Transport: d.transport, CheckRedirect: checkRedirect}).Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err // without the URL, which after a redirect is long and signed
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return read(response.Body)
	case code == http.StatusNotFound:
		return lasting{fmt.Errorf("%s; check the version in spec.versions", response.Status)}
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return errors.New(response.Status)
	default:
		return lasting{errors.New(response.Status)}
	}
}

// checkRedirect keeps to HTTPS, which is all that vouches for a list of digests.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if next.URL.Scheme != "https" {
		return lasting{fmt.Errorf("it leads to %s without HTTPS", next.URL.Host)}
	}
	if len(earlier) >= maxRedirects {
		return lasting{fmt.Errorf("it is redirected %d times", maxRedirects)}
	}
	return nil
}
