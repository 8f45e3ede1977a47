# shellcheck shell=sh
# Brings the base's Debian packages to the files in debian-packages.txt.
#   sh debian-packages.sh DISTRIBUTION-VERSION [PACKAGE...]
set -eu
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8
cd "$(dirname "$0")"
locked_for=$1
shift

give_up() {
  if [ "${FROZEN:-0}" != 0 ]; then
    echo "error: $1" >&2
    exit 1
  fi
  echo "warning: $1, so the Debian packages are not the locked ones" >&2
  shift
  if [ $# != 0 ] && ! dpkg --status "$@" >/dev/null 2>&1; then
    apt-get update
    apt-get install --yes --no-install-recommends "$@"
  fi
  rm -rf /var/lib/apt/lists/*
  exit
}

snapshots() {
  case ${STACKPIN_DEBIAN_SNAPSHOT:-} in
    "") apt-config dump --format '%v%n' Acquire::Snapshots::URI | grep @SNAPSHOTID@ | grep -v @PATH@ ;;
    *@SNAPSHOTID@*) echo "$STACKPIN_DEBIAN_SNAPSHOT" ;;
    *) printf '%s\n' /archive/debian/@SNAPSHOTID@ /archive/debian-security/@SNAPSHOTID@ /@SNAPSHOTID@ "" |
      while read -r part; do echo "${STACKPIN_DEBIAN_SNAPSHOT%/}$part"; done ;;
  esac | sed "s|@SNAPSHOTID@|$1|; s|/*\$||"
}

# shellcheck source=/dev/null
found=$(. /etc/os-release 2>/dev/null && echo "${ID:-}-${VERSION_ID:-}") || found=-
[ "$found" = "$locked_for" ] || give_up "the lock is for $locked_for, and the base is $found" "$@"

installed() {
  dpkg-query --show --showformat='${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
    sed -n 's/^installed //p'
}

# The locked version may need a package that the base's version does without.
want() {
  grep "^$1 " debian-packages.txt | while read -r name version _ sha256 snapshot file needs; do
    ! grep -q "^$name " wanted || continue
    echo "$name $version $sha256 $snapshot $file" >>wanted
    for need in $needs; do
      [ -n "$(installed "$need")" ] || want "$need"
    done
  done
}

: >wanted
grep -v '^#' debian-packages.txt | while read -r name version when _; do
  present=$(installed "$name")
  if [ "$present" != "$version" ] && { [ -n "$present" ] || [ "$when" = always ]; }; then
    want "$name"
  fi
done
# A base that has the locked versions needs no network.
[ -s wanted ] || exit 0

apt-get update || true
mkdir -m 777 fetching
while read -r name version sha256 snapshot file; do
  (cd fetching && apt-get -qq download "$name=$version" && mv ./*.deb "../$name.deb") </dev/null || true
  for root in $(snapshots "$snapshot"); do
    # A point release moves security updates into the main archive.
    for path in $(echo "$file" | sed -n 'p; s|^pool/updates/|pool/|p'); do
      if [ ! -e "$name.deb" ] &&
        /usr/lib/apt/apt-helper -qq download-file "$root/$path" "$PWD/fetching/file" </dev/null; then
        mv fetching/file "$name.deb"
      fi
    done
  done
  [ -e "$name.deb" ] || give_up "no mirror or snapshot archive has ${file##*/}" "$@"
  if [ "$(sha256sum <"$name.deb")" != "$sha256  -" ]; then
    echo "error: ${file##*/} is not the file that was locked" >&2
    exit 1
  fi
done <wanted

# With no lists, apt can add nothing that the lock lacks.
rm -rf /var/lib/apt/lists/*
apt-get install --yes --no-install-recommends --allow-downgrades --no-remove ./*.deb ||
  give_up "the locked packages do not go with the base's others" "$@"
[ $# = 0 ] || apt-get install --yes --no-install-recommends --no-upgrade "$@"
