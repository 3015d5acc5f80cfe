# Runs on a node. Files arrive in a private folder beside their target, and are renamed when whole.
# The lines are joined into one, which every login shell can pass on: end each statement with ";".
set -eu;
umask 077;
cd 2>/dev/null || :;
fail() { printf "%s\n" "$*" >&2; exit 1; };

# FOLDER: sets $stage to a new folder in it, which lasts as long as this shell.
make_stage() {
    stage=$(mktemp -d -- "$1/.clusterctl.XXXXXX" 2>&1) || fail "cannot write in $1: ${stage##*: }";
    trap "rm -rf -- \"\$stage\"" EXIT;
    trap "exit 1" HUP INT PIPE TERM;
};

# PATH: sets $target to what it leads to. Another user must not steer where root writes.
follow() {
    case $1 in /*) target=$1 ;; *) target=$PWD/$1 ;; esac;
    while [ "$target" != / ] && [ "$target" != "${target%/}" ]; do target=${target%/}; done;
    [ -L "$target" ] || return 0;
    case $(stat -c %u -- "$target") in
        0 | "$(id -u)") target=$(readlink -m -- "$target") ;;
        *) fail "$target is a link that another user made" ;;
    esac;
};

# FOLDER [CP-OPTION]: files here take the mode, owner, ACL and label of their namesakes in FOLDER.
# The caller defines `each`, which runs a command on their names.
inherit() (
    new=$PWD;
    each chmod u+w --;
    cd -- "$1/";
    each cp --attributes-only --preserve=all --no-preserve=timestamps,links ${2-} -t "$new" --;
    [ "$(each stat -c %u:%g:%a --)" = "$(cd -- "$new" && each stat -c %u:%g:%a --)" ] ||
        fail "cannot keep the owner of what is replaced in $1; log in as its owner or as root";
);

# PATH SIZE MODE OWNER KEEP: standard input becomes the file.
write_file() (
    follow "$1";
    folder=${target%/*} name=${target##*/};
    [ -f "$target" ] || [ ! -e "$target" ] || fail "$target is not a regular file";
    make_stage "$folder";
    cat > "$stage/$name";
    [ -z "$4" ] || chown -- "$4" "$stage/$name";
    chmod -- "$3" "$stage/$name";
    each() { "$@" "./$name"; };
    [ -z "$5" ] || [ ! -e "$target" ] || { cd -- "$stage"; inherit "$folder"; };
    [ "$(stat -c %s -- "$stage/$name")" = "$2" ] || fail "$target did not arrive whole";
    mv -fT -- "$stage/$name" "$target";
);

# Whether a rename reaches all of $folder that the tree here has a namesake of.
is_one_file_system() {
    ! sed "s/[\\]040/ /g" /proc/self/mountinfo | grep -qF -- " ${folder%/}/" &&
        [ "$(find . -type d -print0 | (cd -- "$folder" && xargs -0 stat -c %d -- 2>/dev/null) |
            sort -u | wc -l)" = 1 ];
};

# DIR: prints the files in it that replace one in $folder. Places what a rename cannot.
survey() {
    for name in "$1"/* "$1"/.*; do
        there=$folder/${name#./};
        case $name in */. | */..) continue ;; esac;
        if [ -L "$name" ] || [ ! -e "$name" ]; then :;
        elif [ ! -e "$there" ] && [ ! -L "$there" ]; then :;
        elif [ -d "$name" ]; then
            [ -d "$there" ] || fail "$there is not a folder";
            if [ -n "$nested" ] || [ -L "$there" ]; then merge "$PWD/$name" "$there";
            else survey "$name";
            fi;
        elif [ -L "$there" ] || [ ! -f "$there" ]; then
            write_file "$there" $(stat -c "%s %a" -- "$name") "" keep < "$name";
            rm -f -- "$name";
        else printf "%s\0" "$name";
        fi;
    done;
};

# DIR NAME...: renames them into that part of $folder.
move() { into=$folder/${1#./}; shift; [ $# = 0 ] || mv -f -t "$into" -- "$@"; };

# DIR: renames what it holds into $folder.
place() {
    for name in "$1"/* "$1"/.*; do
        case $name in */. | */..) continue ;; esac;
        if [ ! -L "$name" ] && [ -d "$name" ] && [ -d "$folder/$name" ]; then place "$name";
        elif [ -L "$name" ] || [ -e "$name" ]; then set -- "$@" "$name";
        fi;
        [ $# -lt 200 ] || { move "$@"; set -- "$1"; };
    done;
    move "$@";
};

# FROM FOLDER: moves what FROM holds into FOLDER, which may be on another file system.
# Starting programs is what takes the time, so all but mv run once for the whole tree.
merge() (
    follow "$2";
    cd -P -- "$target";
    folder=$PWD nested=;
    make_stage "$folder";
    mv -T -- "$1" "$stage/new";
    cd -- "$stage/new";
    is_one_file_system || nested=yes;
    survey . > ../replaced;
    each() { xargs -0r "$@" < "$stage/replaced"; };
    inherit "$folder" --parents;
    find . -type d ! -perm -700 -exec chmod u+rwx -- {} +;
    place .;
);

# PATH SIZE MODE OWNER: makes the folders on the way, and sets mode and owner whatever was there.
set_file() {
    (umask 022; mkdir -p -- "$(dirname -- "$1")");
    write_file "$@" "";
};

# PATH SIZE MODE OWNER, for each file: standard input holds them one after the other.
set_files() {
    while [ $# -gt 0 ]; do
        head -c "$2" | set_file "$1" "$2" "$3" "$4";
        printf "placed %s\n" "$1";
        shift 4;
    done;
};

# PATH NAME SIZE MODE: as cp would, to PATH or into it.
copy_file() {
    path=$1;
    [ ! -d "$path" ] || { follow "$path"; path=${target%/}/$2; };
    case $path in */) fail "$path is not a folder" ;; esac;
    write_file "$path" "$3" "$4" "" keep;
};

# PATH NAME: unpacks an archive that holds tree/, and then the mark that it is whole.
# If PATH does not exist, the folder NAME of that tree becomes PATH.
copy_tree() {
    follow "$1";
    if [ -d "$target" ]; then make_stage "$target";
    elif [ -e "$target" ] || [ -z "$2" ]; then fail "$target is not a folder";
    else make_stage "$(dirname -- "$target")";
    fi;
    (cd -- "$stage" && tar -xmpf - --no-same-owner);
    [ -e "$stage/whole" ] || fail "$target did not arrive whole";
    if [ -d "$target" ]; then merge "$stage/tree" "$target";
    else
        [ "$2" = . ] && from=$stage/tree || from=$stage/tree/$2;
        mv -T -- "$from" "$target";
    fi;
};

"$@"
