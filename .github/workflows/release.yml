name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write
      packages: write
    steps:
      - name: Make room to compile Kubernetes
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # for the changelog
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false # CI's has other flags
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # First, so that no release names an image that is not there.
      - name: Push the image
        run: |
          image=$(go run ./tools/image --version "$GITHUB_REF_NAME" --push "ghcr.io/${GITHUB_REPOSITORY,,}")
          echo "BERTH_IMAGE=$image" >>"$GITHUB_ENV"
      - uses: azure/setup-helm@v4
      # From a copy, since GoReleaser refuses a changed checkout.
      - name: Package the chart, with that image as its default
        run: |
          cp -RL charts/berth "$RUNNER_TEMP/chart"
          sed -i "s|^image:.*|image: $BERTH_IMAGE|" "$RUNNER_TEMP/chart/values.yaml"
          helm template "$RUNNER_TEMP/chart" --namespace berth-system --kube-version 1.37.0 | grep -F "$BERTH_IMAGE"
          helm package "$RUNNER_TEMP/chart" --version "${GITHUB_REF_NAME#v}" --app-version "$GITHUB_REF_NAME"
      - name: Publish the archives and the chart
        uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          # One go build already fills every core.
          args: release --clean --parallelism 1 --timeout 150m
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GORELEASER_CURRENT_TAG: ${{ github.ref_name }}
