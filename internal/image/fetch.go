package image

import (
	"context"
	"errors"
	"io"
)

// Fetch downloads any file as an image is downloaded: it resumes, and gives up a
// connection that stalls. size is -1 if unknown, and tag is empty if the server
// offers nothing to tell one content from another.
func Fetch(ctx context.Context, url string) (body io.ReadCloser, size int64, tag string, err error) {
	where, err := locate(url)
	if err != nil {
		return nil, 0, "", err
	}
	if where.url == nil {
		return nil, 0, "", errors.New("it is not an http:// or https:// URL")
	}
	d, err := startDownload(ctx, where.url, nil, patience{})
	if err != nil {
		return nil, 0, "", err
	}
	return d, d.revision.size, d.revision.tag, nil
}
