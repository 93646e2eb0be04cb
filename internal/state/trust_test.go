package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const samplePath, sampleText = "/work/app/mirage.yaml", "network: true\n"

// The sample is never made again: it stands for the files that people have trusted.
func TestTrustOfVersion1StillHolds(t *testing.T) {
	d := Dirs{State: "testdata/v1"}
	for file, want := range map[[2]string]bool{
		{samplePath, sampleText}: true, {samplePath, sampleText + "#"}: false, {"/work/other/mirage.yaml", sampleText}: false,
	} {
		if got, err := d.Trusts(file[0], []byte(file[1])); got != want || err != nil {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
}

func TestANewerTrustRecordIsRefusedAndKept(t *testing.T) {
	d := Dirs{State: t.TempDir()}
	must(t, d.Trust(samplePath, []byte(sampleText)))
	must(t, os.WriteFile(filepath.Join(d.State, "trust", recordName(samplePath)), []byte(`{"sha256": [], "version": 2}`), 0o600))
	overwriting := d.Trust(samplePath, []byte(sampleText))
	trusted, reading := d.Trusts(samplePath, []byte(sampleText))
	for _, err := range []error{overwriting, reading} {
		if trusted || err == nil || !strings.Contains(err.Error(), "upgrade mirage-mount") {
			t.Errorf("got %v, %v", trusted, err)
		}
	}
}
