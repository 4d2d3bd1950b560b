//! The views, and the panes within one.

/// One of the dashboard's tabs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    Overview,
    Nodes,
    History,
    Runs,
    Users,
    Free,
    Timeline,
    Limits,
}

impl View {
    pub const ALL: [Self; 8] = [
        Self::Overview,
        Self::Nodes,
        Self::History,
        Self::Runs,
        Self::Users,
        Self::Free,
        Self::Timeline,
        Self::Limits,
    ];

    /// Whether its rows are those of the list of jobs, with its marks and folded arrays.
    pub fn lists_jobs(self) -> bool {
        matches!(self, Self::Overview | Self::Timeline)
    }

    /// Returns the tab to the right, or the first after the last.
    pub fn next(self) -> Self {
        match self {
            Self::Overview => Self::Nodes,
            Self::Nodes => Self::History,
            Self::History => Self::Runs,
            Self::Runs => Self::Users,
            Self::Users => Self::Free,
            Self::Free => Self::Timeline,
            Self::Timeline => Self::Limits,
            Self::Limits => Self::Overview,
        }
    }

    /// Returns the tab to the left, or the last before the first.
    pub fn previous(self) -> Self {
        Self::ALL.into_iter().find(|view| view.next() == self).unwrap_or(self)
    }
}

/// One of a view's lists. The one that is in focus has the keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pane {
    /// The jobs, in the overview.
    Main,
    /// The partitions in the overview, the accounts among the users, the grid of a run, and the
    /// limits.
    Other,
    /// The reservations, below the budgets and the limits.
    Third,
}

impl Pane {
    /// Returns the list that follows this one in the view, or its first after the last.
    pub fn next_in(self, view: View) -> Self {
        match self {
            Self::Main => Self::Other,
            Self::Other if view == View::Limits => Self::Third,
            Self::Other | Self::Third => Self::Main,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_views_follow_each_other_as_their_tabs_do() {
        let mut following = View::ALL;
        following.rotate_left(1);
        assert_eq!(View::ALL.map(View::next), following);
        assert_eq!(following.map(View::previous), View::ALL);
    }
}
