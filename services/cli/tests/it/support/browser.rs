use super::{Reply, Team};

/// Someone who is signed in to the console.
pub(crate) struct Browser<'a> {
    pub(crate) team: &'a Team,
    pub(crate) cookie: String,
}

pub(crate) fn sign_in(team: &Team, form: &str, headers: &[(&str, &str)]) -> Reply {
    team.send(None, "POST", "/sign-in", headers, form.as_bytes())
}

impl<'a> Browser<'a> {
    pub(crate) fn of(team: &'a Team, who: &str) -> Self {
        let reply = sign_in(team, &format!("token={}", team.tokens[who]), &[]);
        Self { team, cookie: reply.header("set-cookie").split(';').next().unwrap().to_owned() }
    }

    pub(crate) fn get(&self, path: &str) -> Reply {
        self.team.send(None, "GET", path, &[("cookie", &self.cookie)], &[])
    }

    /// The value of a hidden field on a page.
    #[track_caller]
    pub(crate) fn hidden(&self, path: &str, name: &str) -> String {
        let page = self.get(path).text();
        let (_, rest) = page
            .split_once(&format!("name=\"{name}\" value=\""))
            .unwrap_or_else(|| panic!("{}", words(&page)));
        rest.split('"').next().unwrap().to_owned()
    }

    /// The hidden fields of the form that runs a plan.
    #[track_caller]
    pub(crate) fn form(&self, query: &str) -> String {
        let plan = format!("/plan?{query}");
        format!("{query}&digest={}&csrf={}", self.hidden(&plan, "digest"), self.hidden(&plan, "csrf"))
    }

    pub(crate) fn post(&self, form: &str, headers: &[(&str, &str)]) -> Reply {
        self.team.send(
            None,
            "POST",
            "/plan",
            &[&[("cookie", self.cookie.as_str())], headers].concat(),
            form.as_bytes(),
        )
    }

    /// The words of a page, without its markup.
    pub(crate) fn read(&self, path: &str) -> String {
        words(&self.get(path).text())
    }

    /// Where the first link on a page whose words start so leads.
    #[track_caller]
    pub(crate) fn link(&self, path: &str, start: &str) -> String {
        let page = self.get(path).text();
        let mut links = page.split("<a ").filter_map(|rest| rest.split_once("</a>")?.0.split_once('>'));
        let (tag, _) = links
            .find(|(_, text)| words(text).starts_with(start))
            .unwrap_or_else(|| panic!("{}", words(&page)));
        tag.split("href=\"").nth(1).unwrap().split(['"', '#']).next().unwrap().replace("&amp;", "&")
    }

    /// Agrees to the plan at a path, and returns where that leads.
    #[track_caller]
    pub(crate) fn agree(&self, plan: &str) -> String {
        let reply = self.post(&self.form(plan.trim_start_matches("/plan?")), &[]);
        assert_eq!(reply.status, 303, "{}", words(&reply.text()));
        reply.header("location").to_owned()
    }
}

#[track_caller]
pub(crate) fn says(page: &str, words: &str) {
    assert!(page.contains(words), "{words} is not in {page}");
}

#[track_caller]
pub(crate) fn lacks(page: &str, words: &str) {
    assert!(!page.contains(words), "{words} is in {page}");
}

fn words(html: &str) -> String {
    let texts = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    String::from_iter(texts).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
