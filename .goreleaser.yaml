version: 2
project_name: berth

builds:
  - &berth
    id: berth
    main: ./cmd/berth
    binary: berth
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The compiler flags of tools/image, so that a release compiles each package once.
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags:
      - -s -w
      # A commit can have two tags. A snapshot keeps the go command's stamp, as `go install` does.
      - "{{ if not .IsSnapshot }}-X {{ .ModulePath }}/internal/packaging/version.Override={{ .Tag }}{{ end }}"
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *berth
    id: berth-sandbox
    main: ./cmd/berth-sandbox
    binary: berth-sandbox
    # It needs process groups, which Windows lacks, and is not tested on macOS.
    goos: [linux]

archives:
  - &archive
    id: berth
    ids: [berth]
    name_template: "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]
    format_overrides:
      - goos: windows
        formats: [zip]
  - <<: *archive
    id: berth-sandbox
    ids: [berth-sandbox]

checksum:
  name_template: checksums.txt
  extra_files: &chart
    - glob: ./berth-*.tgz # from helm package

release:
  github: # named, so that a checkout without a remote passes `goreleaser check`
    owner: '{{ envOrDefault "GITHUB_REPOSITORY_OWNER" "berth-dev" }}'
    name: berth
  prerelease: auto
  extra_files: *chart
  header: '{{ with index .Env "BERTH_IMAGE" }}Image: `{{ . }}`{{ end }}'
