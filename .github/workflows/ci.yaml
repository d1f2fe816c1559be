name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: bench/peers/fleet/go.mod
          cache-dependency-path: bench/peers/fleet/go.sum
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: .ci/run
      - run: cargo xtask deny

  # The binary needs the C library that it was built with, or a newer one. So this is the oldest runner.
  build:
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    outputs:
      image: ${{ steps.name.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - id: name
        run: |
          id=$(cargo pkgid evenkeel-cli)
          version=${id##*[#@]}
          if [[ $GITHUB_REF_TYPE == tag && $GITHUB_REF_NAME != "v$version" ]]; then
            echo "the tag is $GITHUB_REF_NAME, but Cargo.toml has the version $version" >&2
            exit 1
          fi
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}:$version" >> "$GITHUB_OUTPUT"
          echo "url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/v$version" >> "$GITHUB_OUTPUT"
      - run: cargo xtask release --image "$IMAGE" --url "$URL"
        env:
          IMAGE: ${{ steps.name.outputs.image }}
          URL: ${{ steps.name.outputs.url }}
      - uses: actions/upload-artifact@v4
        with:
          name: artifacts
          path: target/artifacts

  # The release's own files, on kind, with MongoDB's stock image.
  smoke:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        installer: [archive, chart, manifest]
    env:
      IMAGE: ${{ needs.build.outputs.image }}
      INSTALLER: ${{ matrix.installer }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: artifacts
          path: artifacts
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
      - name: Install
        working-directory: artifacts
        run: |
          sha256sum --check SHA256SUMS
          sudo tar --extract --file evenkeel-*-linux-amd64.tar.gz --directory /usr/local/bin evenkeel
          kind load image-archive evenkeel-*-image.tar
          case $INSTALLER in
            archive) evenkeel install --image "$IMAGE" ;;
            chart) helm install evenkeel evenkeel-*.tgz -n evenkeel-system --create-namespace ;;
            manifest) kubectl apply --server-side -f install.yaml ;;
          esac
          kubectl wait crd/mongodbcommunity.mongodbcommunity.mongodb.com --for=condition=Established
      - name: Run a replica set, and scale it
        run: |
          kubectl apply -f examples/mongodb.yaml
          kubectl wait mdbc/orders --for=condition=Ready --timeout=10m
          uri=$(kubectl get secret orders-admin-app -o jsonpath='{.data.connectionString\.standard}' | base64 -d)
          shell() { kubectl exec orders-0 -c mongod -- env HOME=/tmp mongosh "$uri" --quiet --eval "$1"; }
          shell 'db.getSiblingDB("shop").orders.insertOne({})'
          for members in 5 3; do
            kubectl scale mdbc/orders --replicas="$members"
            kubectl wait mdbc/orders --for=jsonpath='{.status.currentMongoDBMembers}'="$members" --timeout=10m
            kubectl wait mdbc/orders --for=condition=Ready --timeout=10m
          done
          shell 'quit(db.getSiblingDB("shop").orders.countDocuments() == 1 ? 0 : 1)'
      - if: failure()
        run: |
          evenkeel status mdbc/orders || true
          kubectl logs -n evenkeel-system -l app.kubernetes.io/name=evenkeel --tail=200

  publish:
    if: github.ref_type == 'tag'
    needs: [test, build, smoke]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.build.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: artifacts
          path: artifacts
      - run: |
          skopeo login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE%%/*}" <<< "$GH_TOKEN"
          skopeo copy "oci-archive:$(echo artifacts/evenkeel-*-image.tar)" "docker://$IMAGE"
          gh release create "$GITHUB_REF_NAME" artifacts/* --verify-tag --notes-file CHANGELOG.md
