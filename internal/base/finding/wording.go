package finding

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Plural returns "1 machine" or "2 machines".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Nearest returns the candidate of which word is most likely a misspelling.
// Case and width are ignored, and the first of equally near candidates wins.
func Nearest(word string, candidates []string) (nearest string, found bool) {
	// The work is quadratic in the length.
	if len(word) > maxValue {
		return "", false
	}
	word = strings.ToLower(norm.NFKC.String(word))
	// Two edits cover a pair of swapped letters; longer names collect more slips.
	best := max(2, len(word)/4) + 1
	if len(word) < 4 {
		best = 2
	}
	for _, candidate := range candidates {
		if len(word) >= len(candidate)+best || len(candidate) >= len(word)+best {
			continue
		}
		if distance := levenshtein.Distance(word, strings.ToLower(candidate), nil); distance < best {
			nearest, found, best = candidate, true, distance
		}
	}
	return nearest, found
}
