count: 10
title: Squares
