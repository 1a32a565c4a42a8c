package certs

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/specs"
)

const host = "berth.example.svc"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func always(*x509.Certificate) bool { return true }
func never(*x509.Certificate) bool  { return false }

// renewed goes through the Secret, as a replica does.
func renewed(t *testing.T, s Set, now time.Time, trusted func(*x509.Certificate) bool) Set {
	t.Helper()
	defaults, _ := specs.NewServing(aaq.AAQSpec{})
	s, err := s.Renew(now, host, defaults, trusted)
	if err != nil {
		t.Fatal(err)
	}
	data, err := s.encode()
	if err != nil {
		t.Fatal(err)
	}
	if s, err = Decode(data); err != nil {
		t.Fatal(err)
	}
	return s
}

func verify(served, trusted Set, now time.Time) error {
	_, err := served.Server.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: trusted.Roots(), CurrentTime: now})
	return err
}

// The API server and the other replica are each one step behind.
func TestDaysOfRotation(t *testing.T) {
	first := renewed(t, Set{}, start, never)
	s := first
	servers, authorities := 0, 0
	for now := start; now.Before(start.Add(100 * time.Hour)); now = now.Add(10 * time.Minute) {
		before := s
		s = renewed(t, before, now, func(authority *x509.Certificate) bool {
			_, err := authority.Verify(x509.VerifyOptions{Roots: before.Roots(), CurrentTime: now})
			return err == nil
		})
		if old, next := verify(s, before, now), verify(before, s, now); old != nil || next != nil {
			t.Fatalf("after %s: %v, %v", now.Sub(start), old, next)
		}
		if len(s.authorities) > 2 || !s.Accepts(before.Token()) || !before.Accepts(s.Token()) {
			t.Fatalf("after %s there are %d authorities, or a token is refused", now.Sub(start), len(s.authorities))
		}
		if !s.Server.Leaf.Equal(before.Server.Leaf) {
			servers++
		}
		if !bytes.Equal(s.Bundle(), before.Bundle()) {
			authorities++
		}
	}
	if s.Accepts(first.Token()) || s.Accepts("") {
		t.Error("an old token is still accepted")
	}
	if servers < 8 || servers > 12 || authorities != 4 {
		t.Errorf("%d serving certificates and %d authorities were made", servers, authorities)
	}
}

func TestUntrustedAuthoritySignsOnlyWhenNoOtherIsLeft(t *testing.T) {
	first := renewed(t, Set{}, start, never)
	now := start.Add(47 * time.Hour)
	s := renewed(t, first, now, never)
	if err := verify(s, first, now); err != nil {
		t.Error(err)
	}
	now = start.Add(1000 * time.Hour)
	s = renewed(t, s, now, never)
	if err := verify(s, s, now); err != nil {
		t.Error(err)
	}
}

func TestNewLifetimeAppliesAtOnce(t *testing.T) {
	first := renewed(t, Set{}, start, always)
	wanted, _ := specs.NewServing(aaq.AAQSpec{})
	wanted.Server = specs.Lifetime{Duration: time.Hour, RenewBefore: time.Minute}
	s, err := first.Renew(start, host, wanted, always)
	if err != nil {
		t.Fatal(err)
	}
	if life := s.Server.Leaf.NotAfter.Sub(start); life != time.Hour || !bytes.Equal(s.Bundle(), first.Bundle()) {
		t.Errorf("the serving certificate lives %s, or the authority has changed", life)
	}
}
