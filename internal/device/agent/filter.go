//go:build linux

package agent

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	ebpflink "github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/device/hardware"
)

// A filter is a BPF program on a cgroup that denies some device numbers. The kernel asks it as well as the runtime's
// own, for every cgroup below. It stays when the agent ends, and goes with the cgroup.

// filterPrefix begins the name of each, in every release. The rest is a digest of what it denies.
const filterPrefix = "berth_"

// setFilter leaves a cgroup with one filter, or with none if nothing is denied. The new one comes before the old goes.
func setFilter(cgroup string, denied []hardware.Number) error {
	folder, err := os.Open(cgroup)
	if err != nil {
		return err
	}
	defer folder.Close()
	target := int(folder.Fd())
	attached, err := ebpflink.QueryPrograms(ebpflink.QueryOptions{Target: target, Attach: ebpf.AttachCGroupDevice})
	if err != nil {
		return fmt.Errorf("list the device filters of %s: %w", cgroup, err)
	}
	name := fmt.Sprintf("%s%.4x", filterPrefix, sha256.Sum256(fmt.Append(nil, denied)))
	missing := len(denied) > 0
	var outdated []*ebpf.Program
	for _, entry := range attached.Programs {
		program, err := ebpf.NewProgramFromID(entry.ID)
		if err != nil {
			return err
		}
		defer program.Close()
		switch info, err := program.Info(); {
		case err != nil:
			return err
		case info.Name == name:
			missing = false
		case strings.HasPrefix(info.Name, filterPrefix):
			outdated = append(outdated, program)
		}
	}
	if missing {
		program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: name, Type: ebpf.CGroupDevice, License: "Apache-2.0", Instructions: denying(denied)})
		if err != nil {
			return fmt.Errorf("load a device filter: %w", err)
		}
		defer program.Close()
		if err := ebpflink.RawAttachProgram(ebpflink.RawAttachProgramOptions{Target: target, Program: program, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI}); err != nil {
			return fmt.Errorf("add a device filter to %s: %w", cgroup, err)
		}
	}
	for _, program := range outdated {
		if err := ebpflink.RawDetachProgram(ebpflink.RawDetachProgramOptions{Target: target, Program: program, Attach: ebpf.AttachCGroupDevice}); err != nil {
			return fmt.Errorf("remove a device filter from %s: %w", cgroup, err)
		}
	}
	return nil
}

// denying returns a program that lets nobody open a file with one of the numbers. Making such a file stays
// allowed, since a runtime makes one for every device of the host in a privileged container.
func denying(numbers []hardware.Number) asm.Instructions {
	const kind, access, major, minor = asm.R2, asm.R3, asm.R4, asm.R5
	// R1 points at a bpf_cgroup_dev_ctx, whose first word has the access in its upper half.
	program := asm.Instructions{
		asm.LoadMem(kind, asm.R1, 0, asm.Word),
		asm.LoadMem(major, asm.R1, 4, asm.Word),
		asm.LoadMem(minor, asm.R1, 8, asm.Word),
		asm.Mov.Reg(access, kind),
		asm.RSh.Imm(access, 16),
		asm.And.Imm(kind, 0xffff),
		asm.JEq.Imm(access, unix.BPF_DEVCG_ACC_MKNOD, fmt.Sprint("number", len(numbers))),
	}
	for i, n := range numbers {
		wanted, next := int32(unix.BPF_DEVCG_DEV_CHAR), fmt.Sprint("number", i+1)
		if n.Block {
			wanted = unix.BPF_DEVCG_DEV_BLOCK
		}
		program = append(program,
			asm.JNE.Imm(kind, wanted, next).WithSymbol(fmt.Sprint("number", i)),
			asm.JNE.Imm(major, int32(n.Major), next),
			asm.JNE.Imm(minor, int32(n.Minor), next),
			asm.Mov.Imm(asm.R0, 0),
			asm.Return())
	}
	return append(program, asm.Mov.Imm(asm.R0, 1).WithSymbol(fmt.Sprint("number", len(numbers))), asm.Return())
}
