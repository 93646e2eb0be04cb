package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func loadLimits(t *testing.T, above, own string, flags ...string) (Resources, error) {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	dir := filepath.Join(t.TempDir(), "project")
	for name, limits := range map[string]string{dir: own, filepath.Dir(dir): above} {
		if err := os.MkdirAll(name, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(name, FileName), []byte("limits: {"+limits+"}"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Load(Request{Dir: dir, Limits: flags})
	if err != nil {
		return Resources{}, err
	}
	return s.Resources, nil
}

func TestAFlagReplacesALimitAndAFileFurtherUpOnlyLowersIt(t *testing.T) {
	got, err := loadLimits(t, "time: 90, cpu: 8, processes: 999999", "memory: 64M, disk: 1G, cpu: 0.5, time: 2h", "memory=9000G")
	equal(t, "error", err, nil)
	equal(t, "limits", got, Resources{Memory: 9000 << 30, Disk: 1 << 30, CPU: 0.5, Time: 90 * time.Second})
}

func TestOnlyALimitAboveTheDefaultNeedsTrust(t *testing.T) {
	for _, own := range []string{"memory: 9000G", "processes: 999999"} {
		if _, err := loadLimits(t, "", own); err == nil || !strings.Contains(err.Error(), "mirage-mount trust") {
			t.Errorf("%s: %v", own, err)
		}
	}
}

func TestABadLimitIsNamed(t *testing.T) {
	for flag, want := range map[string]string{
		"memory": "KEY=VALUE", "memry=1G": `"memory"`, "memory=512": "1M or more", "disk=": "a size", "processes=0": "above 0",
		"cpu=NaN": "number of processors", "cpu=2s": "number of processors", "time=-1s": "a time", "time=soon": "a time",
	} {
		_, err := loadLimits(t, "", "", flag)
		if err == nil || !strings.HasPrefix(err.Error(), "--limit: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", flag, err, want)
		}
	}
}
