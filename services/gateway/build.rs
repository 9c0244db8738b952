fn main() {
    // The dashboard's files are embedded, and their names change with their content.
    println!("cargo::rerun-if-changed=../../frontend/dist");
}
