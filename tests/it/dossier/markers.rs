//! A marker in every closed place, looked for in all that the public can reach, during and after
//! each change. One that must never be seen ends in `geheim`.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{
    public::{PUBLIC, crawl},
    *,
};
use crate::support::console::Console;

const KEYS: [&str; 4] = ["d", "terug", "later", "concept"];

struct Public<'a> {
    desk: &'a Desk,
    console: &'a Console<'a>,
    search: Option<Search<'a>>,
}

impl Public<'_> {
    /// By place. It also tries the addresses that nothing links to.
    fn everything(&self) -> BTreeMap<String, String> {
        let mut starts = vec!["/public/".to_owned()];
        for key in KEYS {
            starts.extend(
                ["html", "json", "csv"].map(|form| format!("/public/dossiers/{key}.{form}")),
            );
            let ids = if key == "d" { 1..=7 } else { 1..=1 };
            for number in ids.map(|id| format!("{key}-m-{id}")).chain([format!("{key}_besluit")]) {
                starts.push(format!("/public/documents/{number}.json"));
                starts.push(format!("/public/files/{number}.bin"));
            }
        }
        // Each text has one of these beside its marker.
        starts.push("/public/search.json?q=merk+or+melder".into());
        starts.push("/public/search?q=merk+or+melder&all=true".into());
        let mut all = BTreeMap::new();
        for (path, (status, body)) in crawl(self.console, &starts) {
            assert!([200, 404].contains(&status), "{path}: {status}");
            all.insert(path, body);
        }

        let export = self.desk.run("dossiers export site");
        assert!(
            export.stdout.contains("Wrote") || export.stderr.contains("keeps changing"),
            "{}",
            export.stderr
        );
        let files = walkdir::WalkDir::new(self.desk.path("site")).into_iter().flatten();
        for file in files.filter(|entry| entry.file_type().is_file()) {
            let text = String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into();
            all.insert(format!("export {}", file.file_name().display()), text);
        }
        if let Some(search) = &self.search {
            let hits =
                search.post(&format!("{}read/_search", search.prefix), json!({ "size": 999 }));
            all.insert("alias".into(), hits["hits"]["hits"].to_string());
        }
        all
    }

    /// Looks for as long as the command runs, and once more after it.
    #[track_caller]
    fn through(&self, command: &str, closed: &[&str]) -> BTreeMap<String, String> {
        let check = |words: &[&str]| {
            let all = self.everything();
            for (place, text) in &all {
                let leak = words.iter().find(|word| text.to_lowercase().contains(**word));
                assert_eq!(leak, None, "in {place}, through `{command}`");
            }
            all
        };
        let is_done = AtomicBool::new(false);
        let mut process = self.desk.command(command);
        std::thread::scope(|scope| {
            let change = scope.spawn(|| {
                let output = process.output();
                is_done.store(true, Relaxed);
                output.unwrap()
            });
            while !is_done.load(Relaxed) {
                check(&["geheim"]);
            }
            let output = change.join().unwrap();
            assert!(output.status.success(), "{command}: {output:?}");
        });
        check(&[&["geheim"], closed].concat())
    }

    #[track_caller]
    fn has(&self, all: &BTreeMap<String, String>, marker: &str, number: &str, page: i32) {
        let hits = self.console.get(&format!("/public/search.json?q={marker}")).body;
        let hits = columns(&hits.parse::<Value>().unwrap()["hits"], &["document", "page"]);
        assert_eq!(hits, [format!("{number} {page}")]);
        for place in [format!("/public/documents/{number}.html"), format!("export {number}.html")] {
            let from_its_page = all[&place].split(&format!("id=\"page-{page}\"")).nth(1).unwrap();
            assert_has(from_its_page.split("</article>").next().unwrap(), marker);
        }
        assert!(all.get("alias").is_none_or(|alias| alias.contains(marker)));
    }
}

#[test]
fn nothing_that_is_closed_reaches_the_public_and_all_that_is_open_does() {
    let desk = desk_with(&[
        ("1 naamgeheim.txt", b"merk\x0Cmerk blijvend"),
        ("2.txt", b"merk geweigerdgeheim"),
        ("3.txt", b"merk geschorstgeheim"),
        ("4.txt", b"merk ingetrokkentekst"),
        ("5.pdf", &pdf::badly_redacted()),
        ("6.bin", b"\0merk ongelezengeheim"),
    ]);
    let rows = "1,openbaar,,Brief,,m,,\n2,niet openbaar,,merk rijgeheim,5.2,m,merk zingeheim,Zgeheim\n\
        3,openbaar,ja,merk schorsgeheim,,m,,\n4,openbaar,,merk ingetrokkennaam,,m,,\n\
        5,deels openbaar,,Nota,,m,,\n6,openbaar,,Tekening,,m,,\n7,openbaar,,Nagekomen,,m,,\n";
    desk.write("d/lijst.csv", format!("{HEADER},Toelichting,Zaaknummer\n{rows}"));
    for (key, marker) in
        [("terug", "teruggetrokken"), ("later", "gepland"), ("concept", "kladgeheim")]
    {
        desk.write(
            &format!("{key}/lijst.csv"),
            format!("{HEADER}\n1,openbaar,,merk {marker}naam,,m\n"),
        );
        desk.write(&format!("{key}/1.txt"), format!("merk {marker}tekst"));
    }
    desk.write("stepwell.toml", format!("{PUBLIC}searches_per_minute = 100000\n"));
    let search = Search::connect(&desk);
    desk.ok("run dossier d terug later concept");
    desk.ok("dossiers attach concept --decision concept/1.txt");
    desk.ok("dossiers attach d --decision d/5.pdf");
    for (key, title) in
        [("terug", "teruggetrokken"), ("later", "gepland"), ("concept", "titelgeheim")]
    {
        output_of(
            desk.command(&format!("dossiers edit {key} --title")).arg(format!("merk {title}")),
        );
    }
    let console = Console::start(&desk, "--no-worker");
    let public = Public { desk: &desk, console: &console, search };

    public.through("dossiers publish later --at 2999-01-01T00:00:00Z", &["gepland", "blijvend"]);
    public.through("dossiers publish d --leave-out", &["gepland", "teruggetrokken"]);
    let all = public.through("dossiers publish terug", &["gepland"]);
    public.has(&all, "blijvend", "d-m-1", 2);
    public.has(&all, "ingetrokkentekst", "d-m-4", 1);
    public.has(&all, "teruggetrokkentekst", "terug-m-1", 1);

    let withdraw = "dossiers withdraw d 4 --reason data_in_file --explanation uitleggeheim";
    public.through(withdraw, &["ingetrokkentekst", "ingetrokkennaam"]);
    public.through("dossiers unpublish terug --explanation redengeheim", &["teruggetrokken"]);
    desk.write("7.pdf", pdf::badly_redacted());
    public.through("dossiers add-file d 7.pdf", &["melder woont"]);
    desk.write("7.txt", "merk geschorsttekst");
    let all = public.through("dossiers add-file d 7.txt", &["gepland"]);
    public.has(&all, "geschorsttekst", "d-m-7", 1);

    desk.write("nieuw.csv", desk.read("d/lijst.csv").replace("7,openbaar,,", "7,openbaar,ja,"));
    desk.run("dossiers edit d --inventory nieuw.csv").exits(3);
    desk.ok("decide dossier d approve");
    public.through("run dossier", &["geschorsttekst", "nagekomen", "gepland"]);

    desk.sql(
        "UPDATE stepwell.dossiers SET publish_at = now() WHERE key = 'later';
         UPDATE stepwell.items SET run_at = now() WHERE machine = 'dossier_publication'",
    );
    let closed = ["teruggetrokken", "ingetrokkentekst", "geschorsttekst"];
    let all = public.through("worker --until-idle", &closed);
    public.has(&all, "geplandtekst", "later-m-1", 1);
    public.has(&all, "blijvend", "d-m-1", 2);
}
