package hardware

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// Whatever order, separator and password a CSV writer is given, the machines come back.
func TestWrittenFilesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aZ9 ,;\t\"'|#=\nä")
	for range 500 {
		password := []rune{'x'}
		for range random.IntN(12) {
			password = append(password, alphabet[random.IntN(len(alphabet))])
		}
		want, _ := parse("h.csv", lines(header, first, second))
		want[0].BMC.Password = NewPassword(string(password) + "x")
		records := [][]string{strings.Split(header, ","), strings.Split(first, ","), strings.Split(second, ",")}
		records[1][3] = want[0].BMC.Password.Reveal()
		random.Shuffle(len(records[0]), func(i, j int) {
			for _, record := range records {
				record[i], record[j] = record[j], record[i]
			}
		})
		var text strings.Builder
		writer := csv.NewWriter(&text)
		writer.Comma = rune(",;\t"[random.IntN(3)])
		if err := writer.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		got, findings := parse("h.csv", text.String())
		if diff := diffMachines(want, got); diff != "" || len(findings) != 0 {
			t.Fatalf("%s(-want +got):\n%s%s", text.String(), diff, report(findings))
		}
	}
}

func TestMisplacedPasswordsAreNotEchoed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// Each holds "zq", which nothing else in a row or a message does.
	passwords := []string{"zq", "Zq_horse_9", "zq!S3cret", "zqa,zqb", "zq|zq", "zq==", "2024.zq.zq", "zq 1", "env:zq", "file:zq", `zq"`}
	for range 20_000 {
		names := strings.Split(header, ",")
		cells := strings.Split(with(first, colHostname, []string{"edge-01", "alpha"}[random.IntN(2)]), ",")
		cells[3] = passwords[random.IntN(len(passwords))]
		if random.IntN(2) == 0 {
			// The three BMC columns move together.
			at := random.IntN(len(names) - 2)
			move := func(s []string) []string { return slices.Insert(slices.Concat(s[:1], s[4:]), at, s[1:4]...) }
			names, cells = move(names), move(cells)
		}
		cells = strings.Split(strings.Join(cells, ","), ",")
		switch i, j := random.IntN(len(cells)), random.IntN(len(cells)-1); random.IntN(6) {
		case 0:
			cells = slices.Delete(cells, i, i+1)
		case 1:
			cells = slices.Insert(cells, i, make([]string, 1+random.IntN(4))...)[:len(cells)]
		case 2:
			cells = slices.Insert(slices.Delete(cells, i, i+1), j, "")
		case 3:
			cells = slices.Concat(cells[i:], cells[:i])
		case 4:
			cells[i], cells[j] = cells[j], cells[i]
		case 5:
			moved := cells[i]
			cells = slices.Insert(slices.Delete(cells, i, i+1), j, moved)
		}
		text := lines(strings.Join(names, ","), strings.Join(cells, ","))
		if _, findings := parse("h.csv", text); strings.Contains(strings.ToLower(report(findings)), "zq") {
			t.Fatalf("%s%s", text, report(findings))
		}
	}
}

// In these rows, what has taken the password's place passes for one.
func TestSlidCellsAreNotEchoed(t *testing.T) {
	const front, rest = "bmc_ip,bmc_username,bmc_password,hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk", ",192.0.2.11,24,192.0.2.1,192.0.2.1,type=cp,/dev/sda"
	for _, start := range []string{"zq!,192.0.2.201,admin,edge-01,02:00:5e:10:00:0a", "192.0.2.201,admin,edge-01,02:00:5e:10:00:0a,zq!"} {
		if _, findings := parse("h.csv", lines(front, start+rest)); !findings.HasErrors() || strings.Contains(report(findings), "zq") {
			t.Errorf("%s: got\n%s", start, report(findings))
		}
	}
}

func TestMistypedCellsAreQuotedWhileTheRowKeepsItsShape(t *testing.T) {
	mistyped := with(first, colNameservers, "dns", colLabels, "worker", colDisk, "wwn:12")
	for row, want := range map[string][]string{
		mistyped:                        {"dns", "worker", "wwn:12"},
		with(first, colHostname, "zq!"): {""},
		mistyped + ",":                  {"", "", "wwn:12"},
		with(mistyped, colMAC, "zq"):    {"", "", "", "wwn:12"},
	} {
		_, findings := parse("h.csv", lines(header, row))
		var got []string
		for _, f := range findings {
			got = append(got, f.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got the values %q, want %q", row, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(lines(header, first, second))
	f.Add(lines("title", strings.ReplaceAll(header, ",", ";"), `a;b;"c`, `d";" e ";f;g;h;i;j;k;l`))
	f.Fuzz(func(t *testing.T, text string) {
		// ReadFile hands on neither, and a reference would read this host's files.
		if strings.ContainsRune(text, '\r') || strings.Contains(text, "file:") {
			return
		}
		machines, findings := parse("h.csv", text)
		if len(machines) == 0 && !findings.HasErrors() {
			t.Fatal("no machine and no error")
		}
		for _, m := range machines {
			complete := m.Hostname != "" && m.Disk != "" && m.Arch != "" && len(m.Nameservers) > 0 && m.Address.Contains(m.Gateway)
			if len(m.MAC) != 6 || !m.Address.Addr().Is4() || !complete && !findings.HasErrors() {
				t.Fatalf("accepted %+v", m)
			}
		}
	})
}
