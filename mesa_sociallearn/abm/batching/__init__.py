"""Users' own behaviour at array speed: columns, and views of many agents in one run or in many."""
