package remote

import (
	"strings"
	"testing"
)

func TestGivenSudoPassword(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, c := range map[string]struct{ user, password, want string }{
		"not needed by sudo": {user: "nopass", password: "unused"},
		"not needed by root": {user: "root", password: "unused"},
		"from a file":        {user: "ops", password: sudoPassword + "\n"},
		"missing":            {user: "ops", want: "sudo needs a password for ops@"},
		"wrong":              {user: "ops", password: "mistyped", want: "sudo rejects the password of ops@"},
		"two lines":          {user: "ops", password: "first\nsecond", want: "line break"},
		"not in sudoers":     {user: "guest", password: sudoPassword, want: "may not use sudo"},
	} {
		t.Run(name, func(t *testing.T) {
			target := s.target(t, c.user)
			target.SudoPassword = c.password
			stdout, err := newTestClient(t, Options{}).Host(target).Run(t.Context(), Command{Script: "cat", Stdin: input("input")})
			if c.want == "" {
				check(t, err)
				wantEqual(t, "what the script read", string(stdout), "input")
				return
			}
			wantError(t, err, c.want)
			if c.password != "" && strings.Contains(err.Error(), c.password) {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestWrongSudoPasswordIsTriedOnce(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	// These PAM rules record each try and reject it.
	record := writeFile(t, s.path("record"), "#!/bin/sh\ntr -d '\\0' >>"+s.path("tried")+"\n", 0o755)
	writeFile(t, s.path("tried"), "", 0o600)
	writeFile(t, s.path("etc/pam.d/sudo"), "auth requisite pam_exec.so seteuid expose_authtok "+record+"\n"+
		"auth required pam_deny.so\naccount required pam_permit.so\n", 0o644)
	target := s.target(t, "ops")
	target.SudoPassword = "mistyped"
	h := newTestClient(t, Options{}).Host(target)
	wantError(t, runOnAll(t, h), "sudo rejects the password")
	wantError(t, runOnAll(t, h), "sudo rejects the password")
	wantEqual(t, "passwords tried", readFile(t, s.path("tried")), "mistyped")
}

func TestTypedSudoPassword(t *testing.T) {
	t.Parallel()
	s := startServer(t)

	t.Run("is shared", func(t *testing.T) {
		user := &person{secrets: []string{sudoPassword}}
		client := newTestClient(t, Options{Prompter: user})
		hosts := copies(client, s.target(t, "ops"), 4)
		check(t, runOnAll(t, append(hosts, hosts[0], client.Host(s.target(t, "nopass")))...))
		wantEqual(t, "questions", strings.Join(user.questions, "|"), "Sudo password for ops@"+s.address())
	})
	t.Run("is asked again where it differs", func(t *testing.T) {
		second := startServer(t)
		shadow := strings.NewReplacer("\nops:", "\nother:", "\nother:", "\nops:").Replace(readFile(t, second.path("etc/shadow")))
		writeFile(t, second.path("etc/shadow"), shadow, 0o600)
		user := &person{secrets: []string{sudoPassword, otherPassword}}
		client := newTestClient(t, Options{Prompter: user})
		first := client.Host(s.target(t, "ops"))
		check(t, runOnAll(t, first))
		check(t, runOnAll(t, first, client.Host(second.target(t, "ops"))))
		wantEqual(t, "questions", len(user.questions), 2)
	})
	t.Run("is not asked again after a typo", func(t *testing.T) {
		user := &person{secrets: []string{"mistyped"}}
		hosts := copies(newTestClient(t, Options{Prompter: user}), s.target(t, "ops"), 3)
		wantError(t, runOnAll(t, hosts...), "sudo rejects the password")
		wantEqual(t, "questions", len(user.questions), 1)
	})
}
