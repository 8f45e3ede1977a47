# On each push to main: build the image once, test that digest on a GPU, and only then tag it stable.
# Replace OWNER/stackpin@REF with the repository and commit of your copy of stackpin.
# Run `cosign generate-key-pair`, commit cosign.pub, and keep the private key and its password in the
# secrets COSIGN_KEY and COSIGN_PASSWORD.
name: Release

on:
  push:
    branches: [main]

permissions:
  contents: read
  packages: write

env:
  STACK: stack.toml
  REGISTRY: ghcr.io
  GPU: H100

jobs:
  build:
    runs-on: ubuntu-24.04
    outputs:
      digest: ${{ steps.build.outputs.digest }}
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/stackpin@REF
      - uses: sigstore/cosign-installer@v4.0.0
      - name: Build, push and attest
        id: build
        env:
          TOKEN: ${{ github.token }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          stackpin build "$STACK" --frozen --push --attest --key env://COSIGN_KEY \
            -t "$REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_SHA" --json > build.json
          digest=$(python3 -c 'import json; print(json.load(open("build.json"))["digest"])')
          echo "digest=$digest" >> "$GITHUB_OUTPUT"

  test:
    needs: build
    # Add the label of your runners with that GPU.
    runs-on: [self-hosted, linux]
    steps:
      - uses: OWNER/stackpin@REF
      - uses: sigstore/cosign-installer@v4.0.0
      - name: Test that digest, and attach the result
        env:
          TOKEN: ${{ github.token }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
          DIGEST: ${{ needs.build.outputs.digest }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          stackpin test "$REGISTRY/${GITHUB_REPOSITORY,,}@$DIGEST" --device gpu \
            --attest --key env://COSIGN_KEY

  promote:
    needs: [build, test]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/stackpin@REF
      - uses: sigstore/cosign-installer@v4.0.0
      - name: Verify, and tag it stable
        env:
          TOKEN: ${{ github.token }}
          DIGEST: ${{ needs.build.outputs.digest }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          image=$REGISTRY/${GITHUB_REPOSITORY,,}
          stackpin promote "$image@$DIGEST" "$image:stable" --gpu "$GPU" --key cosign.pub
