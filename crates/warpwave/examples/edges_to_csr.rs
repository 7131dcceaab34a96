//! Turns an edge list into a graph in compressed sparse rows, and checks it against the host.
//!
//! Each line of the file is the ids of an edge's two ends, as in the SNAP data sets. Without a file,
//! the edges are random.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use warpwave::prims::{self, Segments, Sort, op};

fn main() -> Result<()> {
    let edges = match &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        [] => (0..20_000).map(|_| [fastrand::u64(..3000) * 7, fastrand::u64(..3000) * 7]).collect(),
        [path] => std::fs::read(path)
            .map_err(anyhow::Error::from)
            .and_then(|bytes| parse(&String::from_utf8_lossy(&bytes)))
            .with_context(|| format!("cannot read {}", path.display()))?,
        _ => bail!("usage: edges_to_csr [EDGES.txt]"),
    };
    let device = warpwave::open("auto")?;
    let stream = device.stream()?;
    let (from, to): (Vec<u64>, Vec<u64>) = edges.iter().map(|&[from, to]| (from, to)).unzip();
    let ends = stream.upload(&[from, to].concat())?;

    // Ids can have gaps, so a vertex is its id's rank among the distinct ones.
    let ids = prims::unique(Sort::new().run(&ends)?)?;
    let mut vertices = prims::lower_bound(&ids, &ends)?;
    let (mut sources, mut targets) = vertices.as_slice_mut().split_at(edges.len())?;
    let vertex_count = ids.read_len()?;

    // One bin more than there are vertices gives the offset at which the last row ends.
    let degrees = prims::bincount(&sources, vertex_count + 1)?;
    let offsets = prims::exclusive_scan(&degrees, op::Sum)?;
    Sort::new().run_pairs_in_place(&mut sources, &mut targets)?;
    Sort::new().segments(Segments::offsets(&offsets)).run_in_place(&mut targets)?;
    let most = prims::reduce(&degrees, op::Max)?.read()?;

    let (ids, offsets, targets) = (ids.to_vec()?, offsets.to_vec()?, targets.to_vec()?);
    ensure!((ids, offsets, targets) == on_host(&edges), "the graph is wrong");
    let edge_count = edges.len();
    println!("{vertex_count} vertices, {edge_count} edges, at most {most} from one, on {device}");
    println!("The graph matches the host's.");
    Ok(())
}

/// Ids are parted by blanks or commas. Further columns, such as weights, are ignored, and so are a
/// CSV file's heading and what follows `#` or `%`.
fn parse(text: &str) -> Result<Vec<[u64; 2]>> {
    let mut edges = Vec::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    // Its line of sizes would pass for an edge.
    ensure!(!text.starts_with("%%MatrixMarket"), "it is a Matrix Market file, not an edge list");
    for (line, number) in text.split(['\n', '\r']).zip(1..) {
        let content = line.split(['#', '%']).next().unwrap_or_default().trim();
        let columns: Vec<_> = match content.contains(',') {
            true => content.split(',').map(str::trim).collect(),
            false => content.split_whitespace().collect(),
        };
        match columns.iter().map(|column| column.parse()).collect::<Vec<_>>()[..] {
            [] => {}
            [Ok(from), Ok(to), ..] => edges.push([from, to]),
            [Err(_), Err(_), ..] if number == 1 && is_heading(content) => {}
            _ => {
                let start: String = line.chars().take(60).collect();
                bail!("line {number} must start with two ids, but has {start:?}");
            }
        }
    }
    Ok(edges)
}

fn is_heading(line: &str) -> bool {
    line.contains(',') && line.trim_start_matches('"').starts_with(char::is_alphabetic)
}

/// The vertices' ids, the rows' offsets, and each row's targets in order.
fn on_host(edges: &[[u64; 2]]) -> (Vec<u64>, Vec<u64>, Vec<u64>) {
    let mut rows: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    for &[from, to] in edges {
        rows.entry(from).or_default().push(to);
        rows.entry(to).or_default();
    }
    let ids: Vec<u64> = rows.keys().copied().collect();
    let (mut offsets, mut targets) = (vec![0], Vec::new());
    for mut row in rows.into_values() {
        row.sort_unstable();
        targets.extend(row.iter().map(|to| ids.partition_point(|id| id < to) as u64));
        offsets.push(targets.len() as u64);
    }
    (ids, offsets, targets)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn files_from_other_programs_are_read() {
        let text = "\u{feff}# From\tTo\r\n1\t2\r\n\r\n% more\r\n 3, 4,0.5\r\n5 6 # last\r\n\r\n";
        assert_eq!(parse(text).unwrap(), [[1, 2], [3, 4], [5, 6]]);
        assert_eq!(parse("node_1,node_2\r1,2").unwrap(), [[1, 2]]);
        assert!(parse("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n").is_err());
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in ["7", "7 x", "-1 2", "1.5 2", "1,,2", "from,to", "1 18446744073709551616"] {
            let message = parse(&format!("# edges\n1 2\n{bad}\n")).unwrap_err().to_string();
            assert!(message.starts_with("line 3 ") && message.contains(bad), "{message}");
        }
    }
}
